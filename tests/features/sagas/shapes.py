from orchestrator import Locks, Saga, StartOver, pivot, retriable, step, undo_only
from tests.features.tools import DB, REMOTE, TWICE, Order
from tests.lab.models import Effect
from tests.lab.script import perform


class Diamond(Saga[Order]):
    name = "features.diamond"

    @step(**REMOTE)
    def top(self) -> str:
        return perform(self, "top")

    @top.undo
    def undo_top(self) -> None:
        perform(self, "undo_top")

    @step(**REMOTE, after=[top])
    def left(self) -> str:
        return perform(self, "left")

    @left.undo
    def undo_left(self, result: str | None) -> None:
        perform(self, "undo_left", got=result)

    @step(**REMOTE, after=[top], queue="payment")
    def right(self) -> str:
        return perform(self, "right")

    @right.undo
    def undo_right(self) -> None:
        perform(self, "undo_right")

    @step(**REMOTE, no_undo=True)
    def join(self) -> None:
        perform(self, "join", saw=[self.result(Diamond.left), self.result(Diamond.right)])


class StatedOrder(Saga[Order]):
    name = "features.stated_order"

    @step(**REMOTE)
    def first(self) -> None:
        perform(self, "first")

    @first.undo(after=[])
    def undo_first(self) -> None:
        perform(self, "undo_first")

    @step(**REMOTE)
    def second(self) -> None:
        perform(self, "second")

    @second.undo(after=[first])
    def undo_second(self) -> None:
        perform(self, "undo_second")

    @step(**REMOTE, no_undo=True)
    def last(self) -> None:
        perform(self, "last")


class Optional(Saga[Order]):
    name = "features.optional"

    @undo_only(**DB)
    def close_books(self) -> None:
        perform(self, "close_books", db="default", why=self.failure.code, at=self.failure.step)

    @step(**DB, when=lambda self: self.input.flag)
    def wrap(self) -> str:
        return perform(self, "wrap", db="default")

    @wrap.undo
    def unwrap(self) -> None:
        perform(self, "unwrap", db="default")

    @step(**DB)
    def screen(self) -> str:
        return perform(self, "screen", db="default", saw=self.result_or_none(Optional.wrap))

    @screen.undo(on_refusal=True)
    def unscreen(self, result: str | None) -> None:
        perform(self, "unscreen", db="default", got=result)

    @undo_only(**REMOTE)
    def apologise(self) -> None:
        perform(self, "apologise")

    @step(**REMOTE, no_undo=True)
    def last(self) -> None:
        perform(self, "last")


class Lines(Saga[Order]):
    name = "features.lines"

    @step(**REMOTE, for_each=lambda self: self.input.items, concurrency=2, retry=TWICE)
    def line(self, item: str) -> str:
        return perform(self, item, place=self.context.item)

    @line.undo
    def undo_line(self, item: str, result: str | None) -> bool:
        return bool(perform(self, f"undo_{item}", got=result))

    @step(**REMOTE, no_undo=True)
    def last(self) -> None:
        perform(self, "last", saw=self.result(Lines.line))


class SomeLines(Saga[Order]):
    name = "features.some_lines"

    @step(**DB, for_each=lambda self: self.input.items, partial=True, retry=TWICE)
    def line(self, item: str) -> str:
        return perform(self, item, db="default")

    @line.undo
    def undo_line(self, item: str) -> None:
        perform(self, f"undo_{item}", db="default")

    @step(**REMOTE, no_undo=True)
    def last(self) -> None:
        failed = [found.item for found in self.context.outcomes(SomeLines.line) if found.failure]
        perform(self, "last", saw=self.result(SomeLines.line), failed=failed)


class Wide(Saga[Order]):
    name = "features.wide"

    @step(**DB, for_each=lambda self: range(self.input.size))
    def number(self, item: int) -> int:
        return Effect.objects.create(key=self.context.key, name=item).pk

    @number.undo
    def undo_number(self, item: int, pk: int) -> None:
        Effect.objects.get(pk=pk, name=item).delete()

    @step(**REMOTE, no_undo=True)
    def last(self) -> None:
        perform(self, "last", saw=len(self.result(Wide.number)))


class Remedied(Saga[Order]):
    name = "features.remedied"

    @pivot(**DB)
    def charge(self) -> None:
        perform(self, "charge", db="default")

    @retriable(**REMOTE, retry=TWICE)
    def ship(self) -> str:
        return perform(self, "ship")

    @retriable(**DB, remedies=ship, retry=TWICE)
    def voucher(self) -> None:
        perform(self, "voucher", db="default", why=self.failure.code, doubt=self.in_doubt)

    @retriable(**REMOTE)
    def notify(self) -> None:
        perform(self, "notify", saw=self.result_or_none(Remedied.ship))


class Optimistic(Saga[Order]):
    name = "features.optimistic"
    restarts = 2
    locks = Locks(lambda self: self.input.locks)

    @undo_only(**REMOTE)
    def close_books(self) -> None:
        perform(self, "close_books")

    @step(**DB)
    def read(self) -> int:
        perform(self, "read", db="default")
        return self.context.generation

    @read.undo
    def unread(self, generation: int) -> None:
        perform(self, "unread", db="default", got=generation)

    @step(**DB, no_undo=True)
    def write(self) -> None:
        perform(self, "write", db="default")
        if self.result(Optimistic.read) < self.input.size:
            raise StartOver


class Prompt(Saga[Order]):
    name = "features.prompt"

    @step(**DB, retry=TWICE)
    def create(self) -> str:
        return perform(self, "create", db="default")

    @create.undo
    def delete(self) -> None:
        perform(self, "delete", db="default")

    @step(**REMOTE, no_undo=True)
    def last(self) -> None:
        perform(self, "last", saw=self.result(Prompt.create))
