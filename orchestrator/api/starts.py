"""Checking a start's arguments, and storing its sagas."""

from collections.abc import Iterable
from datetime import timedelta

from django.db import transaction

from orchestrator.api.databases import chosen_database, engine_tables_in
from orchestrator.api.lineage import lineage_here
from orchestrator.api.run import Run
from orchestrator.authoring import registry
from orchestrator.authoring.names import checked_name
from orchestrator.authoring.values import is_duration
from orchestrator.conf import options
from orchestrator.core.values import Lineage, bounded
from orchestrator.errors import InvalidInput, WrongTransaction
from orchestrator.execution import handover, starts
from orchestrator.execution import inline as in_process
from orchestrator.execution.change import Change
from orchestrator.execution.dispatch import dispatch
from orchestrator.store import ids

PRIORITIES = "a whole number from -1000 to 1000"

_NO_LINEAGE = Lineage()
_ROWS_PER_STATEMENT, _BYTES_PER_STATEMENT = 500, 4 * 1024 * 1024
_LONGEST_INLINE = timedelta(hours=1)


def is_priority(value: object) -> bool:
    return type(value) is int and abs(value) <= 1000


class Start:
    def __init__(
        self,
        name: str,
        using: str | None,
        priority: int | None,
        deadline: timedelta | None,
        correlation_id: str | None,
        *,
        call: str,
    ) -> None:
        self._name = name
        self._definition = registry.newest(name)
        self._using = chosen_database(using, call=call)
        self._priority = self._definition.saga.priority if priority is None else priority
        if not is_priority(self._priority):
            raise InvalidInput(f"The priority is {priority!r}, not {PRIORITIES}.")
        if deadline is not None and not is_duration(deadline):
            raise InvalidInput(f"The deadline is {deadline!r}, not a positive timedelta.")
        self._deadline = bounded(deadline.total_seconds()) if deadline else None
        self._correlation_id = correlation_id

    def one(
        self, key: str, input: object, *, first_step_now: bool, inline: timedelta | None
    ) -> Run:
        draft = self._draft(key, input, what=f"The input of {self._name}")
        if inline is None and not first_step_now:
            return self._store([draft])[0]
        self._check_inline(inline)
        caller = in_process.Caller(draft, inline.total_seconds()) if inline else None
        run, carried_out = self._run(draft), False

        def go_on(changes: list[Change]) -> None:
            nonlocal carried_out
            if caller is None:
                dispatch(changes)
                return
            carried_out, latest = True, caller.carry_out(changes)
            run._see(latest.saga, latest.state)

        if caller and not first_step_now:
            with caller.claiming_ahead():
                (first,) = starts.create_all([draft], then=go_on)
            return Run(first, key=key) if first else run
        found = in_process.start_with_first_step(draft, using=self._using, then=go_on)
        if not isinstance(found, Change):
            return Run(found, key=key)
        if not carried_out:
            run._see(found.saga, found.state)
        return run

    def many(self, inputs: Iterable[tuple[str, object]]) -> list[Run]:
        runs: list[Run] = []
        drafts: list[Change] = []
        size = 0
        with transaction.atomic(using=self._using):
            for pair in inputs:
                if not isinstance(pair, tuple | list) or len(pair) != 2:
                    raise InvalidInput("start_many() takes a dict, or pairs of a key and an input.")
                drafts.append(self._draft(*pair, what=f"The input for the key {pair[0]!r}"))
                size += len(drafts[-1].saga.input)
                if len(drafts) >= _ROWS_PER_STATEMENT or size >= _BYTES_PER_STATEMENT:
                    runs += self._store(drafts)
                    drafts, size = [], 0
            return runs + self._store(drafts) if drafts else runs

    def _check_inline(self, inline: timedelta | None) -> None:
        if inline is None:
            return
        if not is_duration(inline) or inline > _LONGEST_INLINE:
            raise InvalidInput(f"inline is {inline!r}, not a positive timedelta of up to an hour.")
        if self._using != options().database:
            raise WrongTransaction(
                f"A start through {self._using!r} cannot run inline. Start it in "
                f"{options().database!r}, or leave it to the workers."
            )

    def _draft(self, key: str, input: object, *, what: str) -> Change:
        key = checked_name(key, what="The key")
        stored = self._definition.input.dump(input, what=what)
        lineage = lineage_here(self._correlation_id, span=f"start {self._name}", key=key)
        return starts.draft(
            self._definition,
            key,
            stored,
            priority=self._priority,
            deadline=self._deadline,
            lineage=None if lineage == _NO_LINEAGE else lineage,
        )

    def _store(self, drafts: list[Change]) -> list[Run]:
        if self._using == options().database:
            return [
                Run(first, key=draft.saga.key) if first else self._run(draft)
                for draft, first in zip(drafts, starts.create_all(drafts), strict=True)
            ]
        labels = {ids.key_hash(self._name, draft.saga.key) for draft in drafts}
        with engine_tables_in(self._using):
            handover.send([*map(self._message, drafts)], using=self._using, labels=labels)
        return [self._run(draft) for draft in drafts]

    def _message(self, draft: Change) -> handover.StartSaga:
        saga, lineage = draft.saga, draft.state.lineage
        return handover.StartSaga(
            saga.id, saga.shape, saga.key, saga.input, saga.priority, self._deadline, lineage
        )

    def _run(self, draft: Change) -> Run:
        return Run(draft.saga, draft.state, started_in=self._using)
