"""Looks for a text in every table, whoever added it."""

import re

from django.contrib.sessions.models import Session
from django.db import connection

from accounts.sessions import SessionStore

# Ciphertext (long, with capitals and digits) and ids. Now and then one spells a short name by chance.
RANDOM = re.compile(r"(?=[\w-]*[A-Z])(?=[\w-]*\d)[\w-]{40,}|[A-Za-z0-9]{16,}")
TOO_LONG_FOR_CHANCE = 8


def holds(stored, text):
    """In any case."""
    return text.lower() in (stored if len(text) >= TOO_LONG_FOR_CHANCE else RANDOM.sub(" ", stored)).lower()


def tables_holding(*texts):
    """Sessions are compressed, so they are opened first."""
    stored = {}
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT * FROM "{table}"')
            stored[table] = str(cursor.fetchall())
    stored["django_session"] = str([SessionStore().decode(each.session_data) for each in Session.objects.all()])
    return {table for table, rows in stored.items() if any(holds(rows, text) for text in texts)}
