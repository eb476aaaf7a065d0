"""The exceptions that steps raise to the engine, and those that the engine raises to callers."""

from datetime import timedelta


class _Coded(Exception):
    def __init__(self, code: str, message: str = "") -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code}: {self.message}" if self.message else str(self.code)


class Rejected(_Coded):
    """A business refusal: this attempt did nothing, and another would get the same answer."""


class StartOver(Rejected):
    """A refusal because what the saga read has gone stale. It is undone, and then runs afresh."""

    def __init__(self, code: str = "stale", message: str = "") -> None:
        super().__init__(code, message)


class TryAgain(Exception):
    """This attempt did nothing yet. The next starts `after` this long, or after the backoff."""

    def __init__(self, after: timedelta | None = None) -> None:
        if after is not None and not isinstance(after, timedelta):
            raise TypeError(f"TryAgain(after=...) takes a timedelta, not {after!r}.")
        super().__init__(after)
        self.after = after

    def __str__(self) -> str:
        return "not yet" if self.after is None else f"not yet, try again after {self.after}"


class GiveUp(_Coded):
    """This attempt may have had its effect, and another would tell nothing more."""


class SagaError(Exception):
    """The base of every error that the engine raises."""


class DefinitionError(SagaError):
    """A saga class breaks a rule. The message names the fix."""


class InvalidInput(SagaError, ValueError):
    """A key or payload cannot be stored. Nothing was written."""


class KeyConflict(SagaError):
    """The key has already started this saga with another input."""


class RunNotFound(SagaError, LookupError):
    """No saga of this name has the key."""


class NoResult(SagaError, LookupError):
    """The step has no result that may be read from here."""


class WrongTransaction(SagaError):
    """The call cannot keep its promise inside the transaction that is open."""


class WrongStatus(SagaError):
    """The saga is not in a status that allows this action."""
