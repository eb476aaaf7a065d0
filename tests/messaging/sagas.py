from datetime import timedelta

from django.db import transaction

from orchestrator import Callback, Command, Retry, Saga, child, pivot, publish, retriable, step
from tests.lab.script import Script, perform
from tests.messaging.services import ONE_AT_A_TIME, Note

TWICE = {
    "retry": Retry(attempts=2, backoff=timedelta(seconds=0.02)),
    "timeout": timedelta(seconds=2),
}


def note(saga, name):
    return Note(name, saga.input.does.get(name, ["apply"]))


class Distant(Saga[Script]):
    name = "distant"

    @step(remote="shipping", **TWICE)
    def hold(self) -> Command[str]:
        return Command("hold", note(self, "hold"))

    @hold.undo
    def free(self, held: str | None) -> Command[None]:
        return Command("free", note(self, "free"))

    @step(remote="shipping", **TWICE)
    def book(self) -> Command[str]:
        return Command("book", note(self, "book"))

    @book.undo
    def unbook(self) -> Command[None]:
        return Command("unbook", note(self, "unbook"))

    @pivot(remote="shipping", **TWICE)
    def pay(self) -> Command[str]:
        return Command("hold", note(self, "pay"))

    @retriable(remote="shipping", **TWICE)
    def send(self) -> Command[str]:
        return Command("hold", note(self, "send"))


class Misdeclared(Saga[Script]):
    name = "misdeclared"

    @step(remote="shipping", **TWICE)
    def hold(self) -> Command[str]:
        return Command("hold", note(self, "hold"))

    @hold.undo
    def free(self) -> Command[None]:
        return Command("hold", note(self, "free"))


class Outlived(Saga[Script]):
    name = "outlived"

    @pivot(remote="shipping", retry=Retry(attempts=2, backoff=timedelta(seconds=4)))
    def pay(self) -> Command[str]:
        return Command("forget", note(self, "pay"))


class SingleFile(Saga[Script]):
    name = "single_file"

    @step(external=True, no_undo=True, limits=[ONE_AT_A_TIME])
    def call(self) -> None:
        perform(self, "call")


class CalledBack(Saga[Script]):
    name = "called_back"

    @step(external=True, settle=timedelta(seconds=0.1), **TWICE)
    def render(self) -> Callback[int]:
        perform(self, "render", token=self.context.callback_token)
        return Callback(within=timedelta(seconds=0.3 if "hurry" in self.input.does else 600))

    @render.undo
    def discard(self, pages: int | None) -> bool:
        return perform(self, "discard", result=pages) is not False


class Inner(Saga[Script]):
    name = "announcing_child"

    @step(db="inventory", no_undo=True)
    def inner(self) -> None:
        publish(Note("child"))
        publish(Note("child's success"), key="news", on_success=True)


class Announcing(Saga[Script]):
    name = "announcing"

    @step(db="inventory", no_undo=True, **TWICE)
    def write(self) -> None:
        publish(Note("written"))
        publish(Note("success"), key="news", on_success=True)
        with transaction.atomic(using="inventory"):
            publish(Note("rolled back"), key="news", on_success=True)
            transaction.set_rollback(True, using="inventory")
        perform(self, "write", db="inventory")

    @step(external=True, no_undo=True, **TWICE)
    def call(self) -> None:
        publish(Note("called"))
        perform(self, "call")

    @child(Inner)
    def nested(self) -> Script:
        return self.input

    @step(db="default", no_undo=True)
    def last(self) -> None:
        perform(self, "last", db="default")
