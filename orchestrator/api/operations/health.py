"""Whether anything needs attention."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from itertools import chain
from typing import Literal

from orchestrator.api.operations import overview, versions
from orchestrator.authoring import usage
from orchestrator.conf import options
from orchestrator.observability import advice
from orchestrator.observability.wording import duration
from orchestrator.store import db, homes, lateness

Kind = Literal[
    "needs_person",
    "overdue",
    "sweep_silent",
    "dead_letters",
    "unreachable",
    "unmigrated",
    "stranded",
]

_USUAL_LAG = 60.0
_NEEDY = "needs_person,late_signal,unconfirmed"
_TROUBLES = {"stuck": "stuck", "compensating_too_long": "still compensating"}


@dataclass(frozen=True)
class Problem:
    """`subject` names a saga type, queue, sweep or database."""

    kind: Kind
    subject: str
    count: int
    text: str


def problems(*, overdue_after: timedelta) -> list[Problem]:
    patience, mailboxes = overdue_after.total_seconds(), list(overview.mailboxes())
    found = [problem for box in mailboxes for problem in _in_mailbox(box, patience)]
    bare = sorted(usage.databases().intersection(db.aliases()) - {b.database for b in mailboxes})
    found += [Problem("unmigrated", alias, 1, advice.unmigrated(alias)) for alias in bare]
    readable = [alias for alias in saga_databases_in_reach(mailboxes) if alias not in bare]
    for use in versions.left_behind(readable):
        found.append(Problem("stranded", use.name, use.unfinished, str(use)))
    return [*chain(*homes.in_each(lambda: [*_in_sagas(patience)], readable)), *found]


def late_work(queues: list[overview.QueueLag], mailboxes: list[overview.Mailbox]) -> list[Problem]:
    """The steps, timers and messages that have been due for longer than is usual."""
    messages = (problem for box in mailboxes for problem in _late_messages(box, _USUAL_LAG))
    return [*_late_steps(queues, _USUAL_LAG), *messages]


def saga_databases_in_reach(mailboxes: list[overview.Mailbox]) -> list[str]:
    down = {box.database for box in mailboxes if not box.reachable}
    return [alias for alias in options().databases if alias not in down]


def _in_sagas(patience: float) -> Iterator[Problem]:
    for name, count in lateness.needing_a_person().items():
        text = f"{count:,} waiting for a person: saga_list --status {_NEEDY}"
        yield Problem("needs_person", name, count, text)
    for trouble in overview.troubles():
        if how := _TROUBLES.get(trouble.kind):
            text = f"{trouble.count:,} {how}, the oldest for {duration(trouble.oldest)}"
            yield Problem("overdue", trouble.name, trouble.count, text)
    yield from _late_steps(overview.queues(), patience)
    for sweep in overview.sweep_ages():
        if sweep.silent:
            text = "has never run" if sweep.ago is None else f"last ran {duration(sweep.ago)} ago"
            yield Problem("sweep_silent", sweep.name, 1, text)


def _in_mailbox(box: overview.Mailbox, patience: float) -> Iterator[Problem]:
    if not box.reachable:
        yield Problem("unreachable", box.database, 1, "the database cannot be reached")
    if box.dead_letters:
        text = f"{box.dead_letters:,} parked in this database"
        yield Problem("dead_letters", box.database, box.dead_letters, text)
    yield from _late_messages(box, patience)


def _late_steps(queues: list[overview.QueueLag], patience: float) -> Iterator[Problem]:
    for queue in queues:
        if queue.lag > patience:
            text = (
                f"{queue.due:,} due on this queue, the oldest for {duration(queue.lag)}, await a "
                f"worker. {advice.start_a_worker(queue.queue)}"
            )
            yield Problem("overdue", queue.queue, queue.due, text)
    count, lag = lateness.timers()
    if lag > patience:
        text = f"{count:,} timers or leases ran out unnoticed, the first {duration(lag)} ago"
        yield Problem("overdue", "timers", count, text)


def _late_messages(box: overview.Mailbox, patience: float) -> Iterator[Problem]:
    for where, count, lag in (
        ("outbox", box.undelivered, box.outbox_lag),
        ("inbox", box.unhandled, box.inbox_lag),
    ):
        if lag > patience:
            text = f"{count:,} in this database's {where}, the oldest for {duration(lag)}"
            yield Problem("overdue", box.database, count, text)
