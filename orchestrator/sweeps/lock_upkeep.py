"""Renews the locks of living sagas, frees the rest, and mends locks that disagree with a saga."""

from collections import Counter
from dataclasses import dataclass, field

from orchestrator.core.lock_queue import Path
from orchestrator.core.triggers import LoseLocks
from orchestrator.execution import lock_manager, transitions
from orchestrator.execution.dispatch import dispatch
from orchestrator.store import (
    ancestry,
    db,
    lock_requests,
    lock_upkeep,
    locks,
    notices,
    sagas,
    taking,
)
from orchestrator.sweeps.passes import LIMIT

# Renewing is one cheap statement, and must keep up with every saga that waits under a lock.
_RENEWALS = 25 * LIMIT


def tend_locks(*, dry_run: bool = False) -> Counter[str]:
    ageing = lock_upkeep.ageing(limit=_RENEWALS)
    living = [token for token, _, alive in ageing if alive]
    # An expired lock is only a reason to look at its saga. It is never dropped under a live one.
    dead = {root: root for _, root, alive in ageing if not alive}
    dead |= lock_upkeep.ended_owners(limit=LIMIT)
    short = lock_upkeep.sagas_missing_locks(limit=LIMIT)
    missing = lock_upkeep.missing_child_locks(limit=LIMIT)
    unserved = lock_upkeep.unserved(limit=LIMIT)
    misfiled = lock_upkeep.misfiled(limit=LIMIT)
    if not dry_run and (living or dead or short or missing or unserved or misfiled):
        with db.transaction():
            roots = taking.lock(short)
            locks.serialize()
            lock_upkeep.renew(living)
            lock_upkeep.drop_stale_waits(misfiled)
            mending = _Mending()
            # Children go first: a lock that a root has too belongs with the child that took it.
            mending.restore_for_children({name for _, name in missing})
            for saga, _ in roots:
                mending.restore_for_root(saga)
            review = misfiled | mending.affected()
            answers = mending.losses + lock_manager.settle(
                ending=dead, revisit=unserved, review=review
            )
            notices.post(answers)
        dispatch(transitions.transact({saga_id for saga_id, _ in answers}))
    lacking = {*short, *(saga for saga, _ in missing)}
    return Counter(
        locks_to_renew=len(living),
        orphaned_lock_holders=len(dead),
        sagas_missing_locks=len(lacking),
    )


@dataclass
class _Mending:
    roots: set[str] = field(default_factory=set)
    restored: set[str] = field(default_factory=set)
    losses: list[lock_manager.Answer] = field(default_factory=list)

    def restore_for_children(self, resources: set[str]) -> None:
        # Read again under the mutex: a child may have ended since.
        rows = lock_upkeep.former_holders(resources)
        paths = ancestry.paths({saga: root for saga, root, _, _ in rows})
        tokens: dict[Path, dict[str, int]] = {}
        for saga, _, name, token in rows:
            tokens.setdefault(paths[saga], {})[name] = token
        for holder in sorted(tokens, key=len, reverse=True):
            if lost := self._restore(holder, tokens[holder], root_asked=False):
                lock_upkeep.forget(holder[-1], lost)

    def restore_for_root(self, saga: sagas.Saga) -> None:
        state = saga.state()
        own = {name: token for name, token in state.locks.items() if name not in state.lost_locks}
        self._restore((saga.id,), own, root_asked=True)

    def affected(self) -> set[int]:
        """The tickets that the restored locks move ahead, or may have put in a cycle."""
        return lock_requests.promote(self.roots) | lock_upkeep.waiting_for(self.restored)

    def _restore(
        self, holder: Path, tokens: dict[str, int], *, root_asked: bool
    ) -> tuple[str, ...]:
        """Returns the resources that are lost."""
        if kept := lock_upkeep.restore(holder, tokens, root_asked=root_asked):
            self.roots.add(holder[0])
            self.restored |= kept
        if lost := tuple(name for name in tokens if name not in kept):
            self.losses.append((holder[-1], LoseLocks(lost)))
        return lost
