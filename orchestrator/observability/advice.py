"""The fixes for a faulty set-up, in the same words wherever somebody meets it."""

import re

from orchestrator.core.state import Failure

_NO_TABLE = re.compile(r'relation "orchestrator_\w+" does not exist')


def unmigrated(alias: str) -> str:
    return f"The database {alias!r} is not migrated. Run: manage.py migrate --database {alias}"


def start_a_worker(queue: str) -> str:
    return f"If none serves it, run: celery worker -Q {queue} (in development, manage.py saga_dev)"


def fix_for(error: Failure) -> str | None:
    if not _NO_TABLE.search(error.message):
        return None
    return "its database lacks the engine's tables: run manage.py migrate --database for it"
