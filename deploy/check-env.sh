#!/bin/sh
# Compose reads $word in .env as a variable, and would drop that part of a key or password.
# This gets the values as they were typed, and keeps the stack from starting with a damaged one.
status=0
for name in SWITCHBOARD_SECRET_KEY POSTGRES_PASSWORD EMAIL_URL SWITCHBOARD_FILES_URL SWITCHBOARD_METRICS_TOKEN; do
    # Single quotes keep a $, and so do $$ and \$.
    if printenv "$name" | sed -e "/^ *'/d" -e 's/\$\$//g' -e 's/\\\$//g' | grep -q '\$[A-Za-z_]'; then
        echo "$name in deploy/.env has a \$, so Compose would drop part of it. Put the value in single quotes." >&2
        status=1
    fi
done
if [ "$status" != 0 ]; then
    echo "If this installation has run before, keep its values: write those that 'docker compose config' shows." >&2
fi
exit "$status"
