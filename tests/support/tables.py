"""Looks for a text in every table, whoever added it."""

from django.contrib.sessions.models import Session
from django.db import connection

from accounts.sessions import SessionStore


def tables_holding(*texts):
    """In any case. Sessions are compressed, so they are opened first."""
    stored = {}
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT * FROM "{table}"')
            stored[table] = str(cursor.fetchall())
    stored["django_session"] = str([SessionStore().decode(each.session_data) for each in Session.objects.all()])
    return {table for table, rows in stored.items() if any(text.lower() in rows.lower() for text in texts)}
