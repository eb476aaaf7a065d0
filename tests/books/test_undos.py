"""An action in doubt is reversed once, or shown to a person."""

from datetime import timedelta

import pytest

from orchestrator import (
    Command,
    GiveUp,
    Participant,
    Saga,
    TryAgain,
    WrongStatus,
    command,
    erase,
    pivot,
    step,
)
from orchestrator.authoring import participants
from tests.books.provider import ONCE, charging, held

pytestmark = pytest.mark.django_db(databases="__all__")


def cancelled(sagas, saga):
    run = saga.start({}, key="k")
    sagas.run()
    run.cancel()
    return run


@pytest.mark.parametrize("seconds", [5, 20, 3600, 23.9 * 3600])
def test_a_charge_that_lands_unreported_is_refunded_under_a_new_key(sagas, provider, seconds):
    run = charging(provider.time_out, provider.refund).start({}, key="k")
    sagas.advance(seconds=seconds)
    assert run.refresh().status == ("compensating" if seconds < 15 else "compensated")

    provider.land()
    sagas.advance(days=2)

    assert (provider.books, run.refresh().status) == (["charge", "refund"], "compensated")
    assert held(run) == []


def test_the_watch_looks_ever_more_rarely_and_ends_with_the_key_window(sagas, provider):
    charging(provider.time_out, provider.refund).start({}, key="k")
    looks = []
    for hours in (0.01, 1, 22, 2, 100):
        sagas.advance(hours=hours)
        looks.append(len(provider.answers))

    assert looks == [2, 5, 8, 9, 9]


def test_an_undo_that_does_not_answer_waits_runs_once_and_is_listed(sagas, provider):
    run = charging(provider.time_out, provider.refund, answers=False).start({}, key="k")
    sagas.advance(seconds=3)
    provider.land()
    sagas.advance(days=2)

    assert (provider.books, len(provider.answers)) == (["charge", "refund"], 1)
    assert (held(run), run.status) == ([("unconfirmed", "refund")], "compensated")
    run.dismiss(*run.holds(), actor="ann")
    sagas.run()
    assert held(run) == []
    assert "dismissed by a person" in run.timeline()


def test_a_result_ends_the_wait_of_an_undo_that_does_not_answer(sagas, provider):
    run = cancelled(sagas, charging(provider.accept, provider.refund, answers=False))
    sagas.advance(seconds=3)

    provider.report()
    sagas.advance(seconds=1)

    assert (provider.books, held(run), run.status) == (["charge", "refund"], [], "compensated")


def test_a_charge_after_a_person_closed_its_undo_calls_them_again(sagas, provider):
    saga = charging(provider.accept, provider.refund)
    run = cancelled(sagas, saga)
    sagas.fail(saga.refund)
    assert sagas.finish(run).status == "compensation_failed"
    sagas.heal()
    run.resolve("refund", done=True)
    assert sagas.finish(run).status == "compensated"

    provider.report()
    sagas.run()
    assert (held(run), provider.books) == ([("late_success", "refund")], ["charge"])
    run.resolve("refund", done=False)

    assert (sagas.finish(run).status, provider.books) == ("compensated", ["charge", "refund"])


def test_an_answer_does_not_stand_for_a_charge_that_the_person_had_not_seen(sagas, provider):
    saga = charging(provider.accept, provider.refund)
    run = cancelled(sagas, saga)
    sagas.fail(saga.refund)
    (seen,) = sagas.finish(run).holds()
    provider.report()
    sagas.run()

    for named in ("refund", seen):
        with pytest.raises(WrongStatus, match="something new is known"):
            run.resolve(named, done=True)


def test_a_look_that_refunded_unheard_is_not_followed_by_a_new_key(sagas, provider):
    saga = charging(provider.accept, provider.refund)
    run = cancelled(sagas, saga)
    sagas.advance(seconds=1)
    provider.land()
    sagas.lose_reply(saga.refund, times=None)
    assert sagas.finish(run).status == "compensation_failed"
    sagas.heal()

    run.retry()
    provider.report()
    sagas.advance(days=2)

    assert (provider.books, held(run), run.status) == (["charge", "refund"], [], "compensated")


def test_nothing_left_after_a_lost_reply_is_not_taken_for_nothing_found(sagas, provider):
    def refund_what_is_left(saga):
        return provider.books == ["charge"] and provider.refund(saga)

    saga = charging(provider.accept, refund_what_is_left)
    run = cancelled(sagas, saga)
    provider.land()
    sagas.lose_reply(saga.refund)
    assert held(sagas.finish(run)) == [("unconfirmed", "refund")]

    provider.report()
    sagas.advance(days=2)

    assert (provider.books, held(run)) == (["charge", "refund"], [("late_success", "refund")])


def test_a_pivot_that_its_check_did_not_find_is_watched(sagas, provider):
    class Capture(Saga):
        name = "capture"

        @pivot(external=True, retry=ONCE)
        def capture(self) -> str:
            return provider.time_out(self)

        @capture.check
        def captured(self) -> str | None:
            return provider.entries.get(self.action_key)

    run = sagas.finish(Capture.start({}, key="k"))
    assert run.status == "compensated"

    provider.land()
    sagas.advance(hours=1)

    assert (held(run), run.status) == ([("late_success", "capture")], "failed")


@pytest.mark.django_db(transaction=True, databases="__all__")
def test_a_saga_is_not_erased_while_it_keeps_watch(sagas, provider):
    saga = charging(provider.time_out, provider.refund, key_window=timedelta(days=3))
    saga.start({}, key="k")
    sagas.advance(days=2)

    with pytest.raises(WrongStatus, match="an action in doubt"):
        erase("k")


def crediting(provider):
    class Transfer(Saga):
        name = "transfer"

        @step(remote="bank", retry=ONCE)
        def debit(self) -> Command[int]:
            return Command("debit", 100)

        @debit.undo(db="default")
        def credit(self) -> None:
            provider.post("credit", self)

        @pivot(db="default")
        def confirm(self) -> None:
            raise GiveUp("no")

    return Transfer


@pytest.mark.parametrize(("fault", "books"), [("hang", []), ("lose_reply", ["debit", "credit"])])
def test_a_remote_action_is_settled_before_an_undo_elsewhere(sagas, provider, fault, books):
    saga = crediting(provider)
    sagas.answer(saga.debit, lambda amount: provider.entries.update(d="debit") or amount)
    getattr(sagas, fault)(saga.debit)

    run = sagas.finish(saga.start({}, key="k"))
    if fault == "hang":
        sagas.release()
    sagas.advance(days=2)

    assert (provider.books, held(run), run.status) == (books, [], "compensated")


def pending_at_first(provider):
    """The provider takes a look on, and gives its answer only when asked again."""

    def refund(saga):
        first = saga.idempotency_key not in provider.answers
        if not (found := provider.refund(saga)) and first:
            raise TryAgain(after=timedelta(seconds=2))
        return found

    return refund


def test_a_replayed_answer_is_about_the_time_of_the_first_attempt(sagas, provider):
    run = cancelled(sagas, charging(provider.accept, pending_at_first(provider)))
    sagas.advance(seconds=1)

    provider.report()
    sagas.advance(days=2)

    assert (provider.books, held(run)) == (["charge", "refund"], [])


def test_a_watch_ends_although_each_look_takes_two_attempts(sagas, provider):
    run = charging(provider.time_out, pending_at_first(provider)).start({}, key="k")

    sagas.advance(days=2)

    assert (len(provider.answers), held(run)) == (9, [])


def test_an_undo_that_cannot_find_a_confirmed_action_is_listed(sagas, provider):
    run = cancelled(sagas, charging(provider.accept, lambda saga: False))
    provider.report()
    sagas.advance(days=2)

    assert (held(run), run.status) == ([("unconfirmed", "refund")], "compensated")


def test_a_look_after_the_key_may_have_been_forgotten_proves_nothing(sagas, provider):
    run = charging(provider.accept, lambda saga: False).start({}, key="k")
    sagas.run()
    run.pause()
    run.cancel()
    sagas.advance(days=2)

    run.resume()

    assert (held(sagas.finish(run)), run.status) == ([("unconfirmed", "refund")], "compensated")


def test_a_retry_after_a_reply_that_does_not_fit_keeps_its_key(sagas, monkeypatch, request):
    monkeypatch.setattr(participants, "_classes", {})
    request.addfinalizer(participants.known.cache_clear)
    keys = []

    class Bank(Participant):
        name, db, queue = "books_bank", "default", "books_bank"

        @command
        def pay(self, amount: int) -> str:
            keys.append(self.idempotency_key)
            return "not a number"

    class Pay(Saga):
        name = "pay"

        @pivot(remote="books_bank")
        def pay(self) -> Command[int]:
            return Command("pay", 100)

    run = sagas.finish(Pay.start({}, key="k"))
    run.retry()

    assert (held(sagas.finish(run)), len(keys)) == ([("in_doubt", "pay")], 1)


def test_what_a_refusal_left_behind_is_not_taken_for_the_action(sagas, provider):
    run = cancelled(sagas, charging(provider.accept, lambda saga: True, on_refusal=True))
    provider.refuse()
    sagas.run()

    provider.report()
    sagas.run()

    assert held(run) == [("late_success", "refund")]
