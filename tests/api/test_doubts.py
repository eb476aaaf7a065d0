"""Steps in doubt, and successes that come after the saga has given them up."""

from datetime import timedelta
from unittest.mock import Mock

import pytest

from orchestrator import (
    GiveUp,
    InvalidInput,
    Rejected,
    Retry,
    Saga,
    TryAgain,
    Upgrade,
    WrongStatus,
    pivot,
    retriable,
    step,
    wait_for,
)
from orchestrator.api.operations.operating import act_on
from orchestrator.core.records import Response
from orchestrator.core.tally import Measure
from orchestrator.core.values import Op
from orchestrator.store import statistics
from orchestrator.testing import explore
from tests.commands.tools import manage

pytestmark = pytest.mark.django_db(databases="__all__")


def paying(look_up):
    class Trial(Saga):
        name = "trial"

        @pivot(external=True, retry=Retry(attempts=1))
        def capture(self) -> str:
            return "charge"

        @capture.check
        def captured(self) -> str | None:
            return look_up()

    return Trial


def test_a_check_that_is_refused_has_not_said_no(sagas):
    trial = paying(Mock(side_effect=[Rejected("forbidden"), "charge"]))
    sagas.lose_reply(trial.capture)

    run = sagas.finish(trial.start({}, key="k"))

    assert run.status == "failed"
    assert "forbidden" in run.timeline()
    run.resolve("capture", done=True, result="charge")
    assert sagas.finish(run).status == "completed"


def test_a_pivots_late_success_does_not_pass_for_a_pivot_in_doubt(sagas):
    trial = paying(lambda: None)
    sagas.hang(trial.capture)
    run = sagas.finish(trial.start({}, key="k"))
    sagas.release()
    sagas.run()

    assert "late_success at capture" in manage("saga_list", "--status=needs_person").out
    assert manage("saga_list", "--error-code=timeout", "--json").keys == []
    for answer in ({"done": True, "result": "charge"}, {"done": False}):
        with pytest.raises(InvalidInput, match="is not in doubt"):
            run.resolve("capture", **answer)
    run.resolve("capture", done=True)
    assert sagas.finish(run).status == "compensated"
    assert manage("saga_list", "--error-code=timeout", "--json").keys == ["k"]


def test_a_remedys_own_doubt_is_not_that_of_the_step_that_it_is_for(sagas):
    seen = []

    class Trial(paying(lambda: None)):
        version = 2

        @retriable(external=True)
        def ship(self) -> None:
            raise Rejected("no_carrier")

        @retriable(external=True, remedies=ship)
        def refund(self) -> None:
            seen.append(self.in_doubt)

    sagas.lose_reply(Trial.refund)

    assert (sagas.finish(Trial.start({}, key="k")).status, seen) == ("completed", [False, False])


@pytest.mark.parametrize("wanted", [True, False])
def test_a_remedy_is_held_back_when_its_step_succeeds_after_all(sagas, wanted):
    seen = []

    class Trial(paying(lambda: None)):
        version = 2

        @retriable(external=True, retry=Retry(attempts=1))
        def ship(self) -> None: ...

        @retriable(external=True, remedies=ship)
        def refund(self) -> None:
            seen.append((self.failure.code, self.in_doubt))

    sagas.hang(Trial.ship)
    sagas.fail(Trial.refund, error=TryAgain(after=timedelta(hours=1)), times=1)
    run = Trial.start({}, key="k")
    sagas.advance(minutes=5)
    sagas.release()
    sagas.advance(hours=2)
    assert (run.refresh().failure.code, seen) == ("late_success", [])

    run.resolve("ship", done=True)
    assert (sagas.finish(run).failure.code, seen) == ("held_back", [])
    run.retry() if wanted else run.resolve("refund", done=True)

    assert sagas.finish(run).status == "completed"
    assert seen == ([("timeout", True)] if wanted else [])


@pytest.mark.parametrize("wanted", [True, False])
@pytest.mark.parametrize("preparing", [True, False])
def test_a_per_item_remedy_is_held_back_and_declined_as_a_whole(sagas, wanted, preparing):
    refunded, busy = [], [TryAgain(after=timedelta(hours=1))]
    lines = Mock(side_effect=[*busy * preparing, [0, 1, 2]])

    class Trial(paying(lambda: None)):
        version = 2

        @retriable(external=True, retry=Retry(attempts=1))
        def ship(self) -> None: ...

        @retriable(external=True, remedies=ship, for_each=lambda self: lines(), concurrency=1)
        def refund(self, line: int) -> None:
            if busy and not preparing:
                raise busy.pop()
            refunded.append(line)

    sagas.hang(Trial.ship)
    run = Trial.start({}, key="k")
    sagas.advance(minutes=5)
    sagas.release()
    sagas.run()
    with pytest.raises(WrongStatus, match="resolve 'ship'"):
        run.retry()
    run.resolve("ship", done=True)
    assert (sagas.finish(run).failure.code, refunded) == ("held_back", [])

    run.retry() if wanted else run.resolve("refund", done=True)

    assert (sagas.finish(run).status, refunded) == ("completed", [0, 1, 2] if wanted else [])


@pytest.mark.parametrize("wanted", [True, False])
def test_a_remedys_rest_is_dropped_only_with_the_last_item_that_was_held_back(sagas, wanted):
    refunded = []

    class Trial(paying(lambda: None)):
        version = 2

        @retriable(external=True, retry=Retry(attempts=1))
        def ship(self) -> None: ...

        @retriable(external=True, remedies=ship, for_each=lambda self: range(4), concurrency=2)
        def refund(self, line: int) -> None:
            refunded.append(line)

    sagas.hang(Trial.ship)
    sagas.fail(Trial.refund, error=TryAgain(after=timedelta(hours=1)), times=2)
    run = Trial.start({}, key="k")
    sagas.advance(minutes=5)
    sagas.release()
    sagas.run()
    run.resolve("ship", done=True)
    sagas.run()
    assert "drops those that it has not come to" in manage("saga_show", "k").out

    run.resolve("refund", item=0, done=True)
    sagas.run()
    run.retry() if wanted else run.resolve("refund", item=1, done=True)

    assert (sagas.finish(run).status, sorted(refunded)) == ("completed", [1, 2, 3] * wanted)


def test_a_skipped_remedys_late_handler_is_not_in_doubt(sagas):
    seen = []

    class Trial(paying(lambda: None)):
        version = 2

        @retriable(external=True)
        def ship(self) -> None: ...

        address = wait_for("address", str, remedies=ship)

        @address.late(db="default")
        def keep(self, address: str) -> None:
            seen.append(self.in_doubt)

    sagas.finish(Trial.start({}, key="k")).signal("address", "High Street")
    sagas.run()

    assert seen == [False]


@pytest.mark.parametrize(("settled", "left"), [("hotel", "car"), ("car", "hotel")])
def test_an_undo_that_two_steps_share_is_settled_for_the_one_that_is_named(sagas, settled, left):
    undone, down = [], [GiveUp("down")]

    class Trial(Saga):
        name = "trial"

        @step(external=True, after=[])
        def hotel(self) -> None: ...

        @step(external=True, after=[])
        def car(self) -> None: ...

        @hotel.undo
        @car.undo
        def cancel(self) -> None:
            if down:
                raise down[0]
            undone.append(self.context.step)

        @pivot(db="default")
        def confirm(self) -> None:
            raise Rejected("no")

    def mark_undone(run):
        run.settle(Op.UNDO, settled, Response.DONE, using="default")

    run = sagas.finish(Trial.start({}, key="k"))
    with pytest.raises(WrongStatus, match=rf"Waiting: .*'{settled}\.cancel'"):
        run.resolve("cancel", done=True)
    assert [effect.applies for effect in act_on([run.id], mark_undone)] == [True]
    down.clear()
    run.retry()

    assert (sagas.finish(run).status, undone) == ("compensated", [left])


def test_an_exploration_runs_an_undo_again_that_may_have_missed_a_late_success():
    held = set()

    class Trial(Saga):
        name = "trial"

        @step(external=True)
        def hold(self) -> None:
            held.add(self.idempotency_key)

        @hold.undo
        def free(self) -> None:
            held.discard(self.action_key)

        @pivot(db="default")
        def confirm(self) -> None: ...

    def start(sagas):
        held.clear()
        Trial.start({}, key="k")

    def only_a_sale_holds():
        assert bool(held) == (Trial.get("k").status == "completed")

    assert "trial.hold=late" in explore(start, only_a_sale_holds, combinations=0).schedules


@pytest.fixture
def renaming(sagas):
    """A saga whose `ship` is in doubt, and a second version that calls it `dispatch`."""

    def start(renamed):
        class Old(paying(lambda: None)):
            version = 2

            @retriable(external=True, retry=Retry(attempts=1))
            def ship(self) -> None: ...

            address = wait_for("address", remedies=ship)

        class New(Old.__base__):
            version = 3
            upgrades = (Upgrade(version=2, renamed=renamed),)

            @retriable(external=True)
            def dispatch(self) -> None: ...

            address = wait_for("address", remedies=dispatch)

        sagas.hang(Old.ship)
        run = sagas.start(Old, {}, key="k")
        sagas.advance(minutes=5)
        return run

    return start


def test_a_late_success_is_heard_after_its_step_has_been_renamed(sagas, renaming):
    run = renaming({"ship": "dispatch"})
    run.upgrade()

    sagas.release()
    sagas.run()

    assert (run.refresh().failure.code, run.failure.step) == ("late_success", "dispatch")


def test_an_upgrade_with_a_misspelt_old_name_is_refused(renaming):
    with pytest.raises(WrongStatus, match=r"'shipp', which is no step.*'ship' has run"):
        renaming({"shipp": "dispatch"}).upgrade()


def test_a_pivot_that_a_person_settles_has_failed_once(sagas):
    trial = paying(Mock(side_effect=GiveUp("unknown")))
    sagas.lose_reply(trial.capture)
    run = sagas.finish(trial.start({}, key="k"))

    run.resolve("capture", done=False)

    assert sagas.finish(run).status == "compensated"
    statistics.fold(limit=100)
    assert [r.total for r in statistics.totals() if r.measure == Measure.PIVOT_FAILURE] == [1]
