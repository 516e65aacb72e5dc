"""Settings from the environment, and the assembly of URLs, ASGI, Celery and the `switchboard` command."""
