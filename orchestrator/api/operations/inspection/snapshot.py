"""A saga as it was at one moment, with its definition if this process has it."""

from datetime import datetime

from orchestrator.api.caching import cached_property
from orchestrator.api.operations import endings
from orchestrator.api.run import Run
from orchestrator.authoring import registry
from orchestrator.conf import options
from orchestrator.core import ledger
from orchestrator.core.plan import Plan, StepPlan
from orchestrator.core.records import Hold, Record
from orchestrator.core.state import Job
from orchestrator.core.values import Ref
from orchestrator.models import SagaRun
from orchestrator.observability import wording
from orchestrator.store.sagas import Saga


class Snapshot:
    def __init__(self, saga: Saga) -> None:
        self.saga, self.state, self.now = saga, saga.state(), saga.now()
        self.run = Run(saga, self.state)
        self.definition = registry.runnable().get(saga.shape)
        self.database = options().database

    @cached_property
    def plan(self) -> Plan:
        """Without the definition: the steps that the saga has reached, in no known order."""
        if self.definition is not None:
            return self.definition.plan
        counts = dict.fromkeys([*self.jobs, *self.holds], 1)
        counts |= {name: progress.count for name, progress in self.state.steps.items()}
        names = dict.fromkeys([*self.state.steps, *counts])
        steps = tuple(StepPlan(name=name, fans_out=counts[name] != 1) for name in names)
        return Plan(name=self.saga.name, version=self.saga.version, steps=steps)

    @property
    def is_flow(self) -> bool:
        return self.plan.tracking is not None or bool(self.state.seen)

    @cached_property
    def jobs(self) -> dict[str, list[Job]]:
        """The open ones, by step."""
        found: dict[str, list[Job]] = {}
        for job in self.state.jobs.values():
            found.setdefault(job.ref.step, []).append(job)
        return found

    @cached_property
    def holds(self) -> dict[str, list[Hold]]:
        """By step."""
        found: dict[str, list[Hold]] = {}
        for hold in self.state.holds:
            found.setdefault(hold.job.step, []).append(hold)
        return found

    @cached_property
    def actions(self) -> dict[str, list[Record]]:
        """Those of the present generation that the ledger lists, by step."""
        found: dict[str, list[Record]] = {}
        for action in ledger.actions(self.state):
            if action.ref.generation == self.state.generation:
                found.setdefault(action.ref.step, []).append(action)
        return found

    @property
    def started_at(self) -> datetime:
        return self.saga.datetime_at(0)

    @property
    def changed_at(self) -> datetime:
        return self._times[0]

    @property
    def ended_at(self) -> datetime | None:
        return self._times[1]

    def subject(self, job: Ref) -> str:
        step = self.plan.by_name.get(job.step)
        return wording.subject(job, numbered=bool(step and step.fans_out))

    @cached_property
    def _times(self) -> tuple[datetime, datetime | None]:
        rows = SagaRun.objects.using(self.database)
        times = rows.values_list("updated_at", endings.time_of_ending())
        changed, ended = times.get(id=self.saga.id)
        return changed, ended
