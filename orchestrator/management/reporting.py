"""What the sweep commands print."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from django.core.exceptions import ImproperlyConfigured
from django.core.management.base import CommandError
from django.db import OperationalError, ProgrammingError
from psycopg.errors import UndefinedTable

from orchestrator.store import db


def summary(found: Counter[str], *, verb: str) -> str:
    counts = [f"{name.replace('_', ' ')}: {count}" for name, count in found.items() if count]
    return f"{verb} {', '.join(counts)}." if counts else "Nothing to do."


@contextmanager
def plain_errors() -> Iterator[None]:
    """A fault of the set-up gets one line, and no traceback."""
    try:
        yield
    except ImproperlyConfigured as error:
        raise CommandError(error) from error
    except OperationalError as error:
        raise CommandError(f"The saga database cannot be reached: {error}") from error
    except ProgrammingError as error:
        if not isinstance(error.__cause__, UndefinedTable):
            raise
        raise CommandError(
            f"The saga tables are missing. Run: manage.py migrate --database {db.main_alias()}"
        ) from error
