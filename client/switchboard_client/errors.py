class SwitchboardError(Exception):
    """Its message names the cause and the next step. `code` is the server's, if it refused."""

    def __init__(self, message: str, code: str = "", argument: str = "") -> None:
        super().__init__(message)
        self.code, self.argument = code, argument


class NoAnswer(SwitchboardError):
    """`code` is `timeout`, `declined`, `unanswered`, `withdrawn` or `closed`."""
