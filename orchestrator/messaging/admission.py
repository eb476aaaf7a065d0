"""Takes handlers through their breakers and limits.

An inbox and its gates may be in two databases, so nothing here commits together with the inbox.
The gates' side commits first, and a crash in between mends itself: a place that nobody renews
expires, and a call is repeated until the inbox has it.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from msgspec.structs import replace

from orchestrator.authoring.subscribers import Subscription, known
from orchestrator.conf import in_database, options
from orchestrator.core.gates import Rule
from orchestrator.core.triggers import Call
from orchestrator.running import gatekeeping
from orchestrator.running.gatekeeping import Gates, Leaving
from orchestrator.store import db, gates, inboxes, notices, tickets
from orchestrator.transport import sender
from orchestrator.transport.chains import broker_queue

_AT_ONCE = 2000
_APART = 1e-6  # seconds between events that are held together, which keeps them in order


@dataclass
class Admission:
    """`probes` has the ids of the rows that test a breaker."""

    held: list[inboxes.Row] = field(default_factory=list)
    probes: set[int] = field(default_factory=set)


def home_of(subscription: Subscription) -> str:
    """The database of its gates."""
    return options().saga_database or subscription.db


def rules_for(subscription: Subscription, row: inboxes.Row) -> dict[str, Rule]:
    """Only the handler itself passes gates, and not its limits' keys or its @failed method."""
    route = subscription.routes[row.type]
    if row.tries.spent is not None or route.lacks_keys(row.tries.limit_keys):
        return {}
    return gatekeeping.rules_of(route.policy.guards, row.tries.limit_keys)


def admit(
    subscription: Subscription, ready: Sequence[inboxes.Row], chosen: Collection[int], holder: str
) -> Admission:
    """Hold those for which a gate has no room. Of the others, let in the `chosen` ids."""
    found, own = Admission(), {row.id: rules_for(subscription, row) for row in ready}
    rules = {name: rule for each in own.values() for name, rule in each.items()}
    with in_database(home_of(subscription)), _passing(rules) as keeper:
        held: list[tickets.Held] = []
        entered: dict[str, list[str]] = {}
        for row in ready:
            names, since = list(own[row.id]), row.tries.held_since
            if gate := keeper.queue_at(names, row.record, called=bool(since)):
                since = since or keeper.now + len(held) * _APART
                held.append(tickets.Held(row.record, gate, since))
                found.held.append(replace(row, tries=replace(row.tries, held_since=since)))
            elif row.id in chosen:
                keeper.answer_call(names, row.record)
                if keeper.enter(names, ticket := _ticket(row, holder)):
                    found.probes.add(row.id)
                if keeper.names:
                    entered[ticket] = names
        tickets.hold(held, subscriber=subscription.name, queue=broker_queue(subscription.queue))
        tickets.start(entered, subscriber=subscription.name)
    return found


def renew(subscription: Subscription, rows: Sequence[inboxes.Row]) -> None:
    if names := [_ticket(row, row.holder) for row in rows if rules_for(subscription, row)]:
        with in_database(home_of(subscription)):
            tickets.renew(names)


def leave(subscription: Subscription, ended: Sequence[tuple[inboxes.Row, bool | None]]) -> None:
    """Each comes with what its attempt tells a breaker."""
    rules: dict[str, Rule] = {}
    leaving = []
    for row, healthy in ended:
        if own := rules_for(subscription, row):
            rules |= own
            leaving.append(Leaving(_ticket(row, row.holder), own, healthy))
    if leaving:
        with in_database(home_of(subscription)), _passing(rules, leaving):
            tickets.remove([each.ticket for each in leaving])


def answer_calls(subscription: Subscription) -> None:
    """Make the events that a gate has called due again."""
    with in_database(home_of(subscription)):
        if calls := tickets.called(subscription.name, limit=_AT_ONCE):
            with db.transaction(subscription.db):
                inboxes.serialize(subscription.name, using=subscription.db)
                inboxes.release(calls, using=subscription.db)
            tickets.forget_calls(calls)


def wake_gates(home: str) -> None:
    """Call those for whom time has made room."""
    with in_database(home):
        if names := gates.due(limit=_AT_ONCE):
            with _passing(dict.fromkeys(names)):
                pass


def recover(home: str) -> int:
    """Free the places of lost workers, and repeat calls. Returns how many places it freed."""
    with in_database(home):
        if lost := tickets.expired(limit=_AT_ONCE):
            rules = dict.fromkeys(name for names in lost.values() for name in names)
            with _passing(rules, [Leaving(*each, None) for each in lost.items()]):
                tickets.remove(lost)
        if not options().coordinates:
            wake_gates(home)  # a saga database's own sweep does that
        for name in filter(known().__contains__, tickets.subscribers_called()):
            gatekeeping.ring(name, broker_queue(known()[name].queue))
    return len(lost)


@contextmanager
def _passing(rules: Mapping[str, Rule | None], leaving: Sequence[Leaving] = ()) -> Iterator[Gates]:
    """Whatever room is left after the block goes to those who wait, steps included."""
    with db.transaction():
        yield (keeper := Gates(rules, leaving))
        steps = keeper.call_waiters()
        keeper.save()
        if steps:
            notices.post((step.saga_id, Call(step.job)) for step in steps)
            db.after_commit(lambda: _send(steps), using=options().database)


def _send(steps: list[gates.Waiter]) -> None:
    for step in steps:
        sender.send((step.queue,), [step.saga_id])


def _ticket(row: inboxes.Row, holder: str) -> str:
    """Each claim has its own, so that a stalled worker cannot give up its successor's place."""
    return f"{row.record} {holder}"
