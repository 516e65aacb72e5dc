# Two servers, a worker, PostgreSQL, Redis and nginx. See docs/self-hosting.md.
name: switchboard

x-switchboard: &switchboard
  build: { context: .., dockerfile: deploy/Dockerfile }
  restart: unless-stopped
  environment:
    DATABASE_URL: postgres://switchboard@postgres/switchboard
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env} # apart from the URL, where / and @ would need escaping
    REDIS_URL: redis://redis
    SWITCHBOARD_SECRET_KEY: ${SWITCHBOARD_SECRET_KEY:?set it in deploy/.env}
    SWITCHBOARD_SITE_URL: ${SWITCHBOARD_SITE_URL:?set it in deploy/.env}
    SWITCHBOARD_FILES_URL: ${SWITCHBOARD_FILES_URL:-file:///data/files}
  env_file: .env
  volumes: [files:/data]
  ulimits: &open-files { nofile: 65536 }
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_started }

services:
  check-env:
    image: postgres:17 # any image with a shell will do, and this one is pulled anyway
    entrypoint: [sh, /check-env.sh]
    env_file: [{ path: .env, format: raw }]
    volumes: [./check-env.sh:/check-env.sh:ro]

  server-1: *switchboard
  server-2: *switchboard
  worker:
    <<: *switchboard
    command: [worker]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: switchboard
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: [database:/var/lib/postgresql/data]
    depends_on:
      check-env: { condition: service_completed_successfully }
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, switchboard]
      interval: 2s
      retries: 30

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""] # it holds nothing that matters

  nginx:
    image: nginx:stable
    restart: unless-stopped
    ports: ["80:80", "443:443"]
    ulimits: *open-files
    volumes:
      - ./nginx-main.conf:/etc/nginx/nginx.conf:ro
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
      - ./tls:/etc/nginx/tls:ro
    depends_on: [server-1, server-2]

volumes:
  database:
  files:
