"""Takes a safeguard out of one run, to show that the checks notice. The engine has no switch."""

import inspect
from collections.abc import Callable
from typing import Any

from orchestrator.core import jobs

# No record is ever found under its key again, and none is in another's way.
REMOVE_BARRIER = """
    CREATE FUNCTION mislay() RETURNS trigger LANGUAGE plpgsql AS
        $$ BEGIN NEW.key := NEW.key || '/' || gen_random_uuid(); RETURN NEW; END $$;
    CREATE TRIGGER mislay BEFORE INSERT ON orchestrator_idempotency_record
        FOR EACH ROW EXECUTE FUNCTION mislay()
"""


def remove_lease_check() -> None:
    """A job can then be claimed while another holds it, and anyone's report counts."""
    unheld = "replace({}, holder=None).ready"
    _rewrite(jobs.claimable, "j.ready and", f"{unheld.format('j')} and")
    _rewrite(jobs.claim, "not job.ready or", f"not {unheld.format('job')} or")
    _rewrite(jobs.report, "job.holder == trigger.holder", "True")


def _rewrite(function: Callable[..., Any], old: str, new: str) -> None:
    source = inspect.getsource(function)
    if source.count(old) != 1:
        raise LookupError(f"{function.__name__} has changed: it must say {old!r} exactly once.")
    names = function.__globals__
    exec("from msgspec.structs import replace", names)
    rewritten: dict[str, Any] = {}
    exec(source.replace(old, new), names, rewritten)
    # In place, for the modules that have imported it by name.
    function.__code__ = rewritten[function.__name__].__code__
