"""An upgrade loses no evidence."""

import pytest

from orchestrator import (
    Command,
    Saga,
    Upgrade,
    WrongStatus,
    child,
    pivot,
    retriable,
    sleep,
    wait_for,
)
from tests.books.provider import HOUR, ONCE, capturing, held

pytestmark = pytest.mark.django_db(transaction=True, databases="__all__")


class Confirmed(Saga):
    @pivot(db="default")
    def confirm(self) -> None: ...


def versions(old, new, **mapping):
    first = type("Old", (Confirmed,), {"name": "order", **old})
    upgrades = (Upgrade(version=1, **mapping),)
    type("New", (Confirmed,), {"name": "order", "version": 2, "upgrades": upgrades, **new})
    return first


def shipping():
    return retriable(remote="post", retry=ONCE)(lambda self: Command("ship", 1))


def test_an_open_timer_can_be_dropped(sagas):
    run = sagas.start(versions({"pause": sleep(HOUR)}, {"ok": wait_for("ok")}), {}, key="k")
    sagas.run()

    assert (run.upgrade(), [wait.step for wait in run.waiting_for()]) == (2, ["ok"])


def test_a_wait_that_has_collected_signals_cannot_be_dropped(sagas):
    old, new = ({name: wait_for("paid", int, until=lambda self, all: False)} for name in "ab")
    run = sagas.start(versions(old, new), {}, key="k")
    run.signal("paid", 1)
    sagas.run()

    with pytest.raises(WrongStatus, match="'a' has run"):
        run.upgrade()


def in_doubt(sagas, new, renamed):
    old = {"ship": (ship := shipping()), "ok": wait_for("ok", remedies=ship)}
    saga = versions(old, new, renamed=renamed)
    sagas.answer(ship, lambda data: 1)
    sagas.hang(ship)
    run = sagas.start(saga, {}, key="k")
    sagas.advance(minutes=5)
    return run


def test_a_late_reply_is_heard_after_its_step_has_been_renamed(sagas):
    new = {"dispatch": (dispatch := shipping()), "ok": wait_for("ok", remedies=dispatch)}
    run = in_doubt(sagas, new, {"ship": "dispatch"})
    run.upgrade()

    sagas.release()
    sagas.run()

    assert held(run) == [("late_success", "dispatch"), ("held_back", "ok")]


def test_the_name_of_a_step_in_doubt_cannot_pass_to_another(sagas):
    new = {"dispatch": (dispatch := shipping()), "ship": wait_for("ok", remedies=dispatch)}
    run = in_doubt(sagas, new, {"ship": "dispatch", "ok": "ship"})

    with pytest.raises(WrongStatus, match="'ship' may yet report a success"):
        run.upgrade()


def test_a_child_whose_step_was_dropped_still_halts_its_parent(sagas, provider):
    fee = child(capturing(provider))(lambda self: {})
    saga = versions({"fee": fee, "ok": wait_for("ok", remedies=fee)}, {"ok": wait_for("ok")})
    run = sagas.start(saga, {}, key="k", deadline=HOUR)
    sagas.run()
    provider.refuse()
    sagas.run()
    run.upgrade()

    provider.report()
    sagas.advance(hours=2)

    assert (held(run), run.overdue) == ([("child", "fee")], True)


def test_the_remedy_of_a_failed_step_cannot_be_dropped(sagas):
    old = {"ship": (ship := shipping()), "ok": wait_for("ok", remedies=ship)}
    saga = versions(old, {"ship": shipping(), "ok": wait_for("ok")})
    sagas.answer(ship, lambda data: 1)
    sagas.refuse(ship, "no_van")
    run = sagas.start(saga, {}, key="k")
    sagas.run()

    with pytest.raises(WrongStatus, match="'ship' has failed"):
        run.upgrade()


def test_a_step_that_a_person_settled_in_doubt_cannot_be_dropped(sagas):
    saga = versions({"ship": (ship := shipping()), "ok": wait_for("ok")}, {"ok": wait_for("ok")})
    sagas.answer(ship, lambda data: 1)
    sagas.hang(ship)
    run = sagas.finish(sagas.start(saga, {}, key="k"))
    run.resolve("ship", done=True, result=1)
    sagas.run()

    with pytest.raises(WrongStatus, match="'ship' has run"):
        run.upgrade()


def test_the_keys_of_a_dropped_step_stay_spent_in_later_versions(sagas, provider):
    def paying(what):
        return retriable(external=True)(lambda self: provider.post(what, self))

    first = versions({"pay": paying("deposit"), "ok": wait_for("ok")}, {"ok": wait_for("ok")})
    third = {"version": 3, "upgrades": (Upgrade(version=2),), "ok": wait_for("ok")}
    type("Third", (Confirmed,), {"name": "order", **third, "pay": paying("balance")})
    run = sagas.start(first, {}, key="k")
    sagas.run()

    assert run.upgrade() == 2
    with pytest.raises(WrongStatus, match="would reuse the keys of 'pay'"):
        run.upgrade()
