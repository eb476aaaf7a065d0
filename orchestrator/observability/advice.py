"""The fixes for a faulty set-up, in the same words wherever somebody meets it."""

import re
import sys

from celery import current_app

from orchestrator.authoring import registry
from orchestrator.core.values import Failure

_NO_TABLE = re.compile(r'relation "orchestrator_\w+" does not exist')


def unmigrated(alias: str) -> str:
    return f"The database {alias!r} is not migrated. Run: manage.py migrate --database {alias}"


def start_a_worker(queue: str) -> str:
    command = f"celery -A {_app_module()} worker -Q {queue}"
    return f"If none serves it, run: {command} (in development, manage.py saga_dev)"


def _app_module() -> str:
    """Celery keeps no record of where its app is defined, and the app's name need not say."""
    app = current_app._get_current_object()  # type: ignore[attr-defined]
    holders = [
        name
        for name, module in sys.modules.copy().items()
        if name != "__main__" and type(module) is type(sys) and vars(module).get("app") is app
    ]
    holders.sort(key=lambda name: ("celery" not in name.rpartition(".")[2], len(name)))
    return holders[0].removesuffix(".celery") if holders else "PROJECT"


def stranded(name: str, version: int, shape: int) -> str:
    """Why this process cannot run the sagas that started on a version, and the way out."""
    plans = [found.plan for found in registry.definitions()]
    if any(plan.shape == shape for plan in plans):
        return "Its class fails the system checks. Run: manage.py check"
    if any((plan.name, plan.version) == (name, version) for plan in plans):
        return (
            "Its steps were changed under the same version, which strands its sagas. Put back the "
            "class as they started on it, and give the changed one a higher version. They can "
            "then finish, or be cancelled."
        )
    if 0 < max((plan.version for plan in plans if plan.name == name), default=0) < version:
        return "This code is older. Finish the deploy or, after a rollback, bring its class back."
    return "This code lacks it, which strands its sagas. Bring its class back."


def fix_for(error: Failure) -> str | None:
    if not _NO_TABLE.search(error.message):
        return None
    return "its database lacks the engine's tables: run manage.py migrate --database for it"
