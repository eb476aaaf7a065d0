from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from orchestrator import InvalidInput, WrongStatus
from tests.features.sagas.waits import BriefPolling, Invoice, Lenient, Napping, Polling, Transfer
from tests.features.tools import DAY, noted, start, waiting
from tests.lab.script import calls, trace
from tests.lab.tools import finish, kinds, reached

pytestmark = pytest.mark.usefixtures("workers")
MINUTE = timedelta(minutes=1)


@pytest.mark.parametrize("as_datetime", [False, True])
def test_a_timer_fires_no_sooner_than_its_computed_time(as_datetime):
    finish(start(Napping, seconds=0.4, flag=as_datetime))

    before, after = calls("k")
    assert after.at - before.at >= 0.39


def test_a_timer_of_a_day_shows_its_time_and_can_be_cut_short():
    run = waiting(start(Napping), "nap")
    (nap,) = run.waiting_for()
    assert nap.signal is None
    assert abs(nap.until - (timezone.now() + DAY)) < MINUTE

    run.extend(Napping.nap, until=timezone.now())

    assert (finish(run).status, trace("k"), run.waiting_for()) == (
        "completed",
        ["hold", "last"],
        [],
    )


def test_a_cancel_does_not_wait_for_a_timer():
    run = waiting(start(Napping), "nap")

    run.cancel()

    assert (finish(run).status, trace("k")) == ("compensated", ["hold", "release"])


@pytest.mark.parametrize("seconds", [0.1, -5])
def test_a_wait_that_times_out_compensates(seconds):
    run = finish(start(Invoice, seconds=seconds))

    assert (run.status, run.failure.code, run.failure.step) == ("compensated", "timeout", "paid")
    assert trace("k") == ["hold", "release"]


def test_a_wait_with_a_fallback_goes_on():
    run = finish(start(Lenient))

    assert (run.status, run.result(Lenient.tip)) == ("completed", Transfer(Decimal(0)))
    assert run.result_or_none(Lenient.note) is None


def test_extensions_add_up_and_say_who_asked():
    run = waiting(start(Invoice), "paid")
    first = run.waiting_for()[0].until

    run.extend(Invoice.paid, by=DAY, reason="asked nicely", actor="ada")
    run.extend(Invoice.paid, by=DAY)

    assert abs(noted(run, "extended", 2).waiting_for()[0].until - first - 2 * DAY) < MINUTE / 600
    assert "by ada: asked nicely" in run.timeline()


def test_the_sagas_own_deadline_can_be_moved_and_ends_a_wait():
    run = waiting(start(Invoice), "paid")

    run.extend(until=timezone.now())

    assert (finish(run).status, run.failure.code) == ("compensated", "deadline")


def test_an_extension_that_makes_no_sense_is_refused():
    run = waiting(start(Napping), "nap")

    naive = timezone.make_naive(timezone.now())
    for bad in ({}, {"by": 60}, {"until": naive}, {"by": DAY, "until": DAY}):
        with pytest.raises(InvalidInput):
            run.extend(Napping.nap, **bad)
    for step in (None, Napping.last):
        with pytest.raises(WrongStatus, match="has no"):
            run.extend(step, by=DAY)


def test_polling_spends_no_attempts_and_keeps_one_key():
    run = finish(start(Polling, look=["again"] * 4 + ["apply"]))

    assert (run.status, run.result(Polling.look)) == ("completed", "look of k")
    assert len({call.idempotency_key for call in calls("k", "look")}) == 1
    assert (kinds(run).count("still_pending"), "attempt_failed" in kinds(run)) == (4, False)


def test_between_polls_the_saga_is_waiting_and_can_be_cancelled():
    run = start(Polling, look="again:3600")
    reached("k", "look")

    waiting(run).cancel()

    assert (finish(run).status, trace("k")) == ("compensated", ["hold", "look", "release"])


def test_polling_ends_when_its_time_is_up():
    run = finish(start(BriefPolling, look="again"))

    assert (run.status, run.failure.code, trace("k")[-1]) == ("compensated", "timeout", "release")


def test_timers_and_waits_outlast_every_worker_and_the_broker(workers, services):
    napping, unpaid = waiting(start(Napping), "nap"), waiting(start(Invoice, key="i"), "paid")
    for worker in workers.processes:
        worker.kill()
    napping.extend(Napping.nap, by=-DAY)
    unpaid.signal("paid", Transfer(Decimal(5)))

    services.redis.restart()
    for worker in workers.processes:
        worker.start()

    assert (finish(napping).status, finish(unpaid).status) == ("completed", "completed")
