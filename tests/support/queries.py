"""Counting the statements that reach the database."""

import contextlib
from unittest import mock

from django.db.backends.utils import CursorWrapper

import core.batches


@contextlib.contextmanager
def counting():
    seen = []

    def recording(owner):
        execute = owner.execute

        def record(on, sql, *values, **options):
            if sql.split()[0] in ("SELECT", "INSERT", "UPDATE", "DELETE", "WITH"):
                seen.append(sql)
            return execute(on, sql, *values, **options)

        return mock.patch.object(owner, "execute", record)

    with recording(CursorWrapper), recording(core.batches):
        yield seen
