import time
from dataclasses import dataclass
from datetime import timedelta

from benchmarks.recovery import marks
from orchestrator import Saga, Subscriber, event, on, step

TIMEOUT = timedelta(hours=1)


@dataclass
class Sample:
    name: str
    hangs: bool = False
    """The first execution lasts until it is killed."""

    def execute(self) -> None:
        if marks.leave(self.name) == 1 and self.hangs:
            time.sleep(TIMEOUT.total_seconds())


class DatabaseStep(Saga[Sample]):
    name = "database_step"

    @step(db="default", timeout=TIMEOUT, no_undo=True)
    def work(self) -> None:
        self.input.execute()


class ExternalStep(Saga[Sample]):
    name = "external_step"

    @step(external=True, timeout=TIMEOUT, no_undo=True)
    def work(self) -> None:
        self.input.execute()


@event("sample.happened")
@dataclass
class Happened:
    sample: str


class Listener(Subscriber):
    name = "listener"
    db = "default"

    @on
    def hear(self, event: Happened) -> None:
        marks.leave(event.sample)
