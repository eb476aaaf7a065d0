"""Everything that can be measured. Nothing is imported until its own trial, in its own process."""

from dataclasses import dataclass
from typing import Literal

Family = Literal["floor", "chain", "dbos", "engine"]


@dataclass(frozen=True)
class Contender:
    family: Family
    factory: str
    description: str

    @property
    def settings(self) -> str:
        return "benchmarks.engine.settings" if self.family == "engine" else "benchmarks.settings"


CONTENDERS = {
    "floor": Contender("floor", "peers.floor.floor", "step bodies alone"),
    "chain": Contender("chain", "peers.chain.bare_chain", "bare Celery chain"),
    "dbos-direct": Contender("dbos", "peers.durable.direct", "called in-process"),
    "dbos-threads": Contender("dbos", "peers.durable.threads", "called from threads"),
    "dbos-background": Contender("dbos", "peers.durable.background", "start_workflow"),
    "dbos-queue": Contender("dbos", "peers.durable.queued", "a worker per core"),
    "engine-one-queue": Contender("engine", "engine.layouts.one_queue", "one worker"),
    "engine-step-queues": Contender("engine", "engine.layouts.queue_per_step", "a worker per step"),
}
