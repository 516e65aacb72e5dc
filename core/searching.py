"""Finding a phrase in a column, whatever its case, in time that grows only with the length of the text."""

from typing import Any

from django.db.models.lookups import IRegex


class LinearIRegex(IRegex):
    """For an escaped phrase. PostgreSQL's regular expressions never backtrack.

    SQLite uses Python's, which are linear for a phrase only when case matters, so both sides are case-folded first.
    """

    def as_sqlite(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        column, parameters = self.process_lhs(compiler, connection)
        return f"casefold({column}) REGEXP %s", [*parameters, self.rhs.casefold()]


def add_sqlite_functions(connection: Any, **signal: Any) -> None:
    """Runs whenever a connection is opened. SQLite's own `lower` knows only ASCII."""
    if connection.vendor == "sqlite":
        connection.connection.create_function("casefold", 1, lambda text: text and text.casefold(), deterministic=True)
