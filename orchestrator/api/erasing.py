"""Removing one business key's data."""

from collections import Counter

from orchestrator.authoring.names import checked_name
from orchestrator.conf import in_database
from orchestrator.core import ledger
from orchestrator.core.values import ENDED
from orchestrator.errors import WrongStatus, WrongTransaction
from orchestrator.store import census, db, erasure, homes, ids, outbox, retention, sagas

_LATE_SECONDS = 24 * 3600


def erase(key: str, *, dry_run: bool = False) -> Counter[str]:
    """Erase the sagas with this key, their children, and its dead letters. Returns the counts.

    Hashes of the key and input stay, so that a second start still does nothing. Raises
    WrongStatus, and erases nothing, while any of it is unfinished.
    """
    key = checked_name(key, what="The key")
    databases = list(outbox.databases())
    if any(map(db.in_transaction, databases)):
        raise WrongTransaction("erase() commits by itself. Call it outside a transaction.")
    family = [saga for some in homes.in_each(lambda: _family(key)) for saga in some]
    for alias in databases:
        if erasure.messages_on_their_way(key, using=alias):
            raise WrongStatus(f"Messages about {key!r} are still on their way in {alias!r}.")
    found = Counter(sagas=sum(not saga.pruned for saga in family))
    saga_ids = [saga.id for saga in family]
    for home in () if dry_run else {saga.database for saga in family}:
        with in_database(home):
            if not retention.prune_now([saga.id for saga in family if saga.database == home]):
                raise WrongStatus(f"A saga with the key {key!r} has just had a notice. Try again.")
    # A pruned saga is still found by its hash, so a second call finishes what a crash leaves.
    for alias in databases:
        found += erasure.erase(key, saga_ids, dry_run=dry_run, using=alias)
    return +found


def _family(key: str) -> list[sagas.Saga]:
    roots = list(sagas.by_key_hashes([ids.key_hash(name, key) for name in census.names()]).values())
    family = [*roots, *(child for root in roots for child in sagas.descendants_of(root))]
    ends = sagas.seconds_since_end([saga.id for saga in family])
    for saga in (saga for saga in family if ends[saga.id] is None):
        why = (
            "has a late signal, an action in doubt or an unfinished parent. Wait until it is no "
            "longer watched, or deal with that"
            if saga.status in ENDED
            else f"is {saga.status}. Let it end, or cancel it"
        )
        raise WrongStatus(f"{saga.name} {saga.key!r} {why}, and then erase it.")
    for saga in family:
        if (ends[saga.id] or 0.0) < _LATE_SECONDS and ledger.may_hear_late(saga.state()):
            raise WrongStatus(
                f"{saga.name} {saga.key!r} has an action in doubt or refused by a callback, which "
                "must still be undone if it reports a late success. Erase it a day after it has "
                "ended."
            )
    return family
