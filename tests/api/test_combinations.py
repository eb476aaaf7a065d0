"""Features that are each sound alone, and must stay so together."""

from dataclasses import dataclass
from datetime import timedelta

import pytest

from orchestrator import (
    Callback,
    Rejected,
    Saga,
    StartOver,
    callback,
    child,
    event,
    pivot,
    publish,
    retriable,
    sleep,
    step,
    undo_only,
    wait_for,
)
from tests.commands.tools import manage

pytestmark = pytest.mark.django_db(databases="__all__")

HOUR = timedelta(hours=1)


@event("combinations.told")
@dataclass(frozen=True)
class Told:
    what: str


class Payments:
    """A saga that pays for two items by callback, and what became of them."""

    def __init__(self, sagas, *, partial=False, on_refusal=False, finds=True, stale=False):
        self.sagas, self.tokens, self.refunds, self.backorders = sagas, {}, [], []
        seen = self

        class Trial(Saga):
            name = "trial"

            @step(external=True, for_each=lambda self: ["a", "b"], partial=partial)
            def pay(self, item: str) -> Callback[str]:
                seen.tokens[item] = self.context.callback_token
                return Callback(within=HOUR)

            @pay.undo(on_refusal=on_refusal)
            def refund(self, item: str, payment: str | None) -> bool:
                seen.refunds.append(payment)
                return payment is not None or finds

            @pivot(db="default")
            def confirm(self) -> None:
                if stale:
                    raise StartOver
                seen.backorders += [x.item for x in self.context.outcomes(Trial.pay) if x.failure]

        self.run = Trial.start({}, key="k")
        sagas.run()

    def hear(self, *answers):
        """A capital is that item's payment, and a small letter its refusal."""
        for answer in answers:
            call = callback(self.tokens[answer.lower()])
            call.succeed(answer) if answer.isupper() else call.refuse("declined")
            self.sagas.advance(minutes=5)
        return self.run.refresh().status


def test_an_items_result_after_its_refusal_is_undone(sagas):
    payments = Payments(sagas)

    assert (payments.hear(*"AbBB"), payments.refunds) == ("compensated", ["A", "B"])


@pytest.mark.parametrize(
    ("finds", "status", "refunds"),
    [(False, "compensated", ["A", "B", None]), (True, "compensation_failed", ["A", None])],
)
def test_an_undo_for_a_refusal_does_not_count_for_a_later_result(sagas, finds, status, refunds):
    payments = Payments(sagas, on_refusal=True, finds=finds)

    assert (payments.hear(*"AbB"), sorted(payments.refunds, key=str)) == (status, refunds)


def test_a_partial_steps_late_result_counts_until_the_step_is_over(sagas):
    payments = Payments(sagas, partial=True)

    assert (payments.hear(*"bBA"), payments.backorders) == ("completed", [])


def test_a_partial_steps_late_result_needs_a_person_once_the_saga_has_gone_on(sagas):
    payments = Payments(sagas, partial=True)

    assert (payments.hear(*"abAB"), payments.backorders) == ("failed", ["a", "b"])
    assert "Do not reverse it" in manage("saga_show", "k").out
    for item, status in enumerate(["failed", "completed"]):
        payments.run.resolve("pay", item=item, done=True)
        assert sagas.finish(payments.run).status == status


def test_a_saga_does_not_start_over_while_a_refused_callback_could_bring_a_result(sagas):
    payments = Payments(sagas, partial=True, stale=True)

    assert (payments.hear(*"AbB"), payments.refunds) == ("compensated", ["A", "B"])


def test_an_undo_only_step_is_not_forgotten_when_the_next_try_ends_sooner(sagas):
    class Trial(Saga):
        name = "trial"

        @step(db="default", no_undo=True)
        def reserve(self) -> None:
            if self.context.generation:
                raise Rejected("out_of_stock")

        @undo_only(db="default")
        def apologise(self) -> None: ...

        @pivot(db="default")
        def confirm(self) -> None:
            raise StartOver

    run = sagas.finish(Trial.start({}, key="k"))

    assert (run.status, sagas.trace(run).count("apologise")) == ("compensated", 1)


def test_a_pause_holds_the_undos_of_a_child_that_has_completed(sagas):
    class Pay(Saga):
        name = "trial_child"

        @step(external=True)
        def charge(self) -> None: ...

        @charge.undo
        def refund(self) -> None: ...

    class Trial(Saga):
        name = "trial"

        @child(Pay)
        def pay(self) -> dict:
            return {}

        approved = wait_for("approved")

    run = Trial.start({}, key="k")
    sagas.run()
    run.pause()
    run.cancel()
    sagas.advance(hours=1)
    assert (run.refresh().status, "refund" in sagas.trace()) == ("compensating", False)

    run.resume()

    assert (sagas.finish(run).status, "refund" in sagas.trace()) == ("compensated", True)


def test_a_familys_events_leave_in_order_even_if_a_child_needs_a_person(sagas):
    class Ship(Saga):
        name = "trial_child"

        @pivot(db="default")
        def pack(self) -> None:
            publish(Told("packed"), on_success=True)

        @retriable(external=True)
        def ship(self) -> Callback[str]:
            tokens.append(self.context.callback_token)
            return Callback(within=HOUR)

        @retriable(db="default", remedies=ship)
        def voucher(self) -> None: ...

    class Trial(Saga):
        name = "trial"

        @step(db="default", no_undo=True)
        def accept(self) -> None:
            publish(Told("accepted"), on_success=True)

        @child(Ship)
        def ship(self) -> dict:
            return {}

        rest = sleep(HOUR)

        @retriable(db="default")
        def close(self) -> None:
            publish(Told("closed"), on_success=True)

    tokens = []
    run = Trial.start({}, key="k")
    sagas.advance(minutes=70)
    callback(tokens[0]).succeed("shipped")
    (shipping,) = sagas.finish(run).children()
    assert (run.status, shipping.status, sagas.published(Told)) == ("failed", "failed", [])

    shipping.resolve("ship", done=True)
    sagas.run()

    assert sagas.finish(run).status == "completed"
    assert [told.what for told in sagas.published(Told)] == ["accepted", "packed", "closed"]
