"""Runs one attempt of a saga's job to its outcome."""

from collections.abc import Sequence
from typing import Self

from orchestrator.core import outcomes as o
from orchestrator.core.plan import Policy
from orchestrator.core.state import Mode
from orchestrator.core.tries import key_expired
from orchestrator.core.values import Op
from orchestrator.execution import together, user_code
from orchestrator.execution.attempt import Attempt
from orchestrator.running.barrier import Barrier
from orchestrator.store.transactions import Series


class Execution(Attempt):
    @property
    def likely_next(self) -> Policy | None:
        following = self.definition.plan.successors.get(self.step.name)
        alone = self.is_action and not self.job.shared
        on_this_queue = following is not None and following.queue == self.policy.queue
        return following if alone and on_this_queue else None

    def run_with(self, others: Sequence[Self], series: Series) -> list[o.Outcome]:
        return together.run([self, *others], series)

    def execute(self, series: Series) -> o.Outcome:
        if self.policy.db is not None:
            return self._behind_barrier(self.policy.db, series)
        if self.policy.remote is not None:
            return user_code.command(self)
        if self.policy.external:
            if self.job.ref.op is Op.CHECK:
                return user_code.check(self)
            expired = key_expired(self.job, self.policy, self.saga.now())
            return o.Expired() if expired else user_code.call(self)
        if self.job.ref.op is Op.PREPARE:
            return user_code.prepare(self)
        return user_code.spawn(self) if self.step.child else user_code.judge(self)

    def _behind_barrier(self, using: str, series: Series) -> o.Outcome:
        job = self.job
        key = self.state.record_key(job)
        barrier = Barrier(self, series, key=key, using=using, fences=self.fences)

        def decide() -> o.Outcome:
            if job.executions > 1 and (recorded := barrier.recorded()):
                return recorded
            if job.mode is Mode.SETTLE:
                return barrier.seal(o.Absent())
            return barrier.commit_or_refuse(lambda: user_code.act(self))

        return barrier.through_outages(decide)
