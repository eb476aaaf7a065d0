"""One attempt at a time for each job.

The barrier and the gateway's keys absorb a second attempt, so no service's books can show that a
lease was ignored. This is the one check that has to read the sagas' histories.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby

import msgspec

from chaos.findings import Finding
from orchestrator.core.events import AttemptStarted, Event, HoldClosed, HoldOpened

HISTORIES = """
    SELECT s.key || ' (' || s.name || ')', h.events
    FROM orchestrator_history h JOIN orchestrator_saga s ON s.id = h.saga_id
    ORDER BY h.saga_id, h.revision
"""
# A hold may open or close on a job while its attempt runs on.
_BESIDE = (HoldOpened, HoldClosed)
_EVENTS = msgspec.json.Decoder(tuple[int, list[Event]])


def check_leases(transitions: Iterable[tuple[str, str]]) -> Iterator[Finding]:
    """Even a takeover records the end of the attempt that it replaces."""
    for saga, rows in groupby(transitions, key=lambda row: row[0]):
        holders: dict[str, str] = {}
        for event in (event for _, stored in rows for event in _EVENTS.decode(stored)[1]):
            if not (job := getattr(event, "job", None)) or isinstance(event, _BESIDE):
                continue
            holder = holders.pop(job.id, None)
            if isinstance(event, AttemptStarted):
                holders[job.id] = event.holder
                if holder is not None:
                    detail = f"{event.holder} claimed {job.id} while {holder} held its lease"
                    yield Finding("claimed_twice", f"saga {saga}", detail)
