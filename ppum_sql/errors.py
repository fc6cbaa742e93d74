"""The errors that a user can cause. Each names the cause and the remedy."""


class PpumError(Exception):
    """The root of every error that bad input or the state of the database can cause.

    `code` is a stable name for the kind of fault, and `count` the number of rows or items concerned.
    """

    def __init__(self, cause: str, remedy: str = "", code: str = "bad_input", count: int = 1) -> None:
        super().__init__(cause, remedy, code, count)
        self.cause = cause
        self.remedy = remedy
        self.code = code
        self.count = count

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}".strip()


class BudgetError(PpumError):
    """A search needs more work, or finds more patterns, than its budget allows."""


class HidingError(PpumError):
    """The input is valid, but no permitted edits hide everything that was asked for."""
