# Two servers, a worker, PostgreSQL, Redis and nginx. See docs/self-hosting.md.
name: switchboard

x-switchboard: &switchboard
  build: { context: .., dockerfile: deploy/Dockerfile }
  restart: unless-stopped
  environment:
    DATABASE_URL: postgres://switchboard:${POSTGRES_PASSWORD:?set it in deploy/.env}@postgres/switchboard
    REDIS_URL: redis://redis
    SWITCHBOARD_SECRET_KEY: ${SWITCHBOARD_SECRET_KEY:?set it in deploy/.env}
    SWITCHBOARD_SITE_URL: ${SWITCHBOARD_SITE_URL:?set it in deploy/.env}
  env_file: .env
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_started }

services:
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
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
      - ./tls:/etc/nginx/tls:ro
    depends_on: [server-1, server-2]

volumes:
  database:
