"""A person's word is evidence, and the other service's outranks it."""

from datetime import timedelta

import pytest

from orchestrator import (
    Callback,
    Rejected,
    Saga,
    TryAgain,
    WrongStatus,
    callback,
    child,
    erase,
    pivot,
    retriable,
    sleep,
    step,
    wait_for,
)
from tests.books.provider import HOUR, capturing, held, shipping

pytestmark = pytest.mark.django_db(databases="__all__")

TEN_MINUTES = timedelta(minutes=10)


def refused(sagas, provider, saga):
    run = saga.start({}, key="k")
    sagas.run()
    provider.refuse()
    sagas.advance(seconds=1)
    return run


def test_a_step_that_was_done_by_hand_and_then_succeeds_calls_a_person(sagas, provider):
    class Deliver(shipping(provider)):
        name = "deliver"

    run = refused(sagas, provider, Deliver)
    run.resolve("ship", done=True, result="by hand")
    assert sagas.finish(run).status == "completed"
    assert "ship succeeded" not in run.timeline()

    provider.report()
    sagas.run()

    assert (held(run), run.status) == ([("late_success", "ship")], "failed")
    assert run.result("ship") == "by hand"


def test_a_refusal_outranks_a_person_who_gave_the_pivot_as_done(sagas, provider):
    run = sagas.finish(capturing(provider).start({}, key="k"))
    run.resolve("capture", done=True, result="pending")
    assert sagas.finish(run).status == "completed"

    provider.refuse()
    sagas.run()

    assert (run.refresh().status, run.failure.code) == ("failed", "late_refusal")


def test_a_repeated_answer_does_not_dismiss_a_late_success(sagas, provider):
    run = sagas.finish(capturing(provider).start({}, key="k"))

    run.resolve("capture", done=False)
    provider.report()
    run.resolve("capture", done=False)
    sagas.run()

    assert (held(run), run.status) == ([("late_success", "capture")], "failed")


def test_a_steps_own_error_code_steers_nothing(sagas, provider):
    refusals = [Rejected("late_success"), Rejected("held_back")]

    class Deliver(shipping(provider)):
        name = "deliver"

        @retriable(external=True)
        def ship(self) -> None:
            if refusals:
                raise refusals.pop()

    run = Deliver.start({}, key="k")
    for _ in range(2):
        assert held(sagas.finish(run)) == [("failed", "ship")]
        run.retry()

    assert sagas.finish(run).status == "completed"


@pytest.mark.django_db(transaction=True, databases="__all__")
def test_a_pivot_that_a_callback_refused_is_not_erased_while_a_result_may_come(sagas, provider):
    run = refused(sagas, provider, capturing(provider))
    with pytest.raises(WrongStatus, match="refused by a callback"):
        erase("k")

    provider.report()
    sagas.run()

    assert held(run) == [("late_success", "capture")]


def test_nothing_begins_until_a_late_success_has_been_answered(sagas, provider):
    class Order(Saga):
        name = "order"

        @step(external=True, for_each=lambda self: [1], partial=True, no_undo=True)
        def reserve(self, line: int) -> Callback[str]:
            return provider.accept(self)

        cooling_off = sleep(TEN_MINUTES)

        @pivot(external=True)
        def capture(self) -> None:
            provider.post("capture", self)

    run = refused(sagas, provider, Order)
    provider.report("goods")
    sagas.advance(hours=1)
    assert (run.refresh().status, provider.books) == ("failed", ["goods"])

    run.dismiss(*run.holds())

    assert (sagas.finish(run).status, provider.books) == ("completed", ["goods", "capture"])


def with_remedy(provider, kind):
    base = shipping(provider)

    class Refund(Saga):
        name = "refund"
        pause = sleep(TEN_MINUTES)

        @pivot(external=True)
        def refund(self) -> None:
            provider.post("refund", self)

    class ByStep(base):
        @retriable(external=True, remedies=base.ship)
        def remedy(self) -> None:
            if self.context.attempt == 1 and not provider.books:
                raise TryAgain(after=HOUR / 2)
            provider.post("refund", self)

    class ByChild(base):
        @child(Refund, remedies=base.ship)
        def remedy(self) -> dict:
            return {}

    class ByWait(base):
        remedy = wait_for("please", int, remedies=base.ship, timeout=TEN_MINUTES, fallback=1)

    class Deliver({"step": ByStep, "child": ByChild, "wait": ByWait}[kind]):
        name = "deliver"

        @retriable(external=True, when=lambda self: self.context.succeeded("remedy"))
        def bill_carrier(self) -> None:
            provider.post("bill", self)

    return Deliver


@pytest.mark.parametrize("wanted", [True, False])
@pytest.mark.parametrize("kind", ["step", "child", "wait"])
def test_a_remedy_goes_on_only_if_it_is_still_wanted(sagas, provider, kind, wanted):
    run = refused(sagas, provider, with_remedy(provider, kind))
    provider.report("goods")
    sagas.advance(hours=1)
    run.resolve("ship", done=True)
    sagas.advance(hours=1)
    assert (held(run), provider.books) == ([("held_back", "remedy")], ["goods"])

    run.retry() if wanted else run.resolve("remedy", done=True)
    sagas.advance(hours=1)

    paid = ["refund"] * (kind != "wait")
    assert provider.books == ["goods", *([*paid, "bill"] if wanted else [])]
    assert (held(run), run.status) == ([], "completed")


def test_a_declined_remedy_that_succeeds_all_the_same_calls_a_person(sagas, provider):
    base = shipping(provider)

    class Deliver(base):
        name = "deliver"

        @retriable(external=True, remedies=base.ship)
        def refund(self) -> Callback[str]:
            return provider.accept(self)

    run = refused(sagas, provider, Deliver)
    provider.report("goods")
    for name in ("ship", "refund"):
        sagas.run()
        run.resolve(name, done=True)
    assert (held(sagas.finish(run)), run.status) == ([("unconfirmed", "refund")], "completed")
    assert "refund was declined by a person" in run.timeline()

    del provider.requests[0]
    provider.report("refund")
    sagas.run()

    assert held(run) == [("late_success", "refund")]


def test_a_retry_does_not_want_a_remedy_for_someone_who_had_not_seen_it_held_back(sagas, provider):
    run = refused(sagas, provider, saga := with_remedy(provider, "step"))
    run.refresh()
    provider.report("goods")
    sagas.run()
    saga.get("k").resolve("ship", done=True)
    sagas.run()

    with pytest.raises(WrongStatus, match="'remedy' has been held back"):
        run.retry()


def test_a_late_success_counts_for_a_remedy_that_has_not_been_reached(sagas, provider):
    base = shipping(provider)

    class Deliver(base):
        name = "deliver"
        grace = sleep(HOUR)

        @retriable(external=True, remedies=base.ship)
        def refund(self) -> None:
            provider.post("refund", self)

    run = refused(sagas, provider, Deliver)
    provider.report("goods")
    sagas.run()
    (hold,) = run.refresh().holds()
    assert "It now counts" in hold.way_out

    run.dismiss(hold)
    sagas.advance(days=1)

    assert (run.refresh().status, provider.books) == ("completed", ["goods"])


def test_a_remedy_that_succeeds_while_it_is_held_back_calls_a_person(sagas, provider):
    base = shipping(provider)

    class Deliver(base):
        name = "deliver"

        @retriable(external=True, remedies=base.ship)
        def refund(self) -> Callback[str]:
            return provider.accept(self)

    run = refused(sagas, provider, Deliver)
    provider.report("goods")
    sagas.run()
    run.resolve("ship", done=True)
    del provider.requests[0]

    provider.report("refund")
    sagas.run()

    assert held(run) == [("late_success", "refund")]
    assert "only one of it and 'ship'" in run.holds()[0].way_out


def test_a_remedy_still_sees_the_doubt_that_a_person_has_dismissed(sagas, provider):
    base, seen = shipping(provider), []

    class Deliver(base):
        name = "deliver"
        grace = sleep(HOUR)

        @retriable(external=True, remedies=base.ship)
        def refund(self) -> None:
            seen.append(self.in_doubt)

    run = Deliver.start({}, key="k")
    sagas.advance(minutes=90)
    run.dismiss(*run.refresh().holds())

    assert (sagas.finish(run).status, seen) == ("completed", [True])


def test_nobody_is_told_to_reverse_what_the_saga_would_undo(sagas, provider):
    class Charges(Saga):
        name = "charges"

        @step(external=True, for_each=lambda self: [1], partial=True)
        def charge(self, item: int) -> Callback[str]:
            callback(self.context.callback_token).refuse("declined")
            provider.post("charge", self)
            return object()

        @charge.undo
        def refund(self, item: int, charge: str | None) -> bool:
            return provider.refund(self)

        approval = wait_for("approved")

    run = Charges.start({}, key="k")
    sagas.advance(seconds=5)
    (hold,) = run.refresh().holds()
    run.dismiss(hold)
    run.cancel()
    sagas.run()

    assert "Do not reverse it" in hold.way_out
    assert provider.books == ["charge", "refund"]
