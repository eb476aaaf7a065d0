import pytest

from orchestrator import NoResult
from orchestrator.execution.user_code import MAX_ITEMS
from tests.features.sagas.shapes import (
    Diamond,
    Lines,
    Optional,
    Remedied,
    SomeLines,
    StatedOrder,
    Wide,
)
from tests.features.tools import most_at_once, noted, start
from tests.lab.script import calls, effects, open_gate, trace
from tests.lab.tools import finish, reached

pytestmark = pytest.mark.usefixtures("workers")
TEN = [f"i{n}" for n in range(10)]


def undone(key="k"):
    return sorted(name.removeprefix("undo_") for name in trace(key) if name.startswith("undo_"))


def test_branches_run_side_by_side_and_the_join_waits_for_both():
    run = start(Diamond, left="wait:go apply", right="wait:go apply")
    reached("k", "left"), reached("k", "right")
    assert "join" not in trace("k")

    open_gate("go")

    assert finish(run).status == "completed"
    assert [call.detail["saw"] for call in calls("k", "join")] == [["left of k", "right of k"]]


def test_branches_are_undone_side_by_side_and_before_what_they_depend_on():
    run = start(Diamond, join="reject", undo_left="wait:go", undo_right="wait:go")
    reached("k", "undo_left"), reached("k", "undo_right")
    assert "undo_top" not in trace("k")

    open_gate("go")

    assert (finish(run).status, trace("k")[-1]) == ("compensated", "undo_top")


@pytest.mark.parametrize(("ending", "undos"), [("apply", ["left", "top"]), ("reject", ["top"])])
def test_a_branch_in_flight_settles_before_anything_above_it_is_undone(ending, undos):
    run = start(Diamond, left=f"wait:go {ending}", right="wait:fail reject")
    reached("k", "left")
    open_gate("fail")
    assert (noted(run, "turned").status, undone()) == ("compensating", [])

    open_gate("go")

    assert (finish(run).status, run.failure.step) == ("compensated", "right")
    assert trace("k")[3:] == [f"undo_{name}" for name in undos]
    assert all(call.detail["got"] == "left of k" for call in calls("k", "undo_left"))


def test_the_author_can_state_the_order_of_undos():
    finish(start(StatedOrder, last="reject"))

    assert trace("k") == ["first", "second", "last", "undo_first", "undo_second"]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, "screen last"),
        ({"flag": True}, "wrap screen last"),
        ({"last": "reject"}, "screen last apologise unscreen close_books"),
        (
            {"flag": True, "last": "reject"},
            "wrap screen last apologise unscreen unwrap close_books",
        ),
        ({"screen": "reject"}, "screen unscreen close_books"),
        ({"flag": True, "wrap": "reject"}, "wrap close_books"),
    ],
)
def test_only_steps_that_were_reached_and_not_skipped_run_or_are_undone(given, expected):
    finish(start(Optional, **given))

    assert trace("k") == expected.split()


def test_a_skipped_step_has_no_result():
    run = finish(start(Optional))

    assert calls("k", "screen")[0].detail["saw"] is run.result_or_none(Optional.wrap) is None
    with pytest.raises(NoResult, match="was skipped"):
        run.result(Optional.wrap)


def test_the_undo_of_a_refused_step_gets_none_and_its_writes_commit():
    finish(start(Optional, screen="apply reject"))

    assert calls("k", "unscreen")[0].detail["got"] is None
    assert calls("k", "close_books")[0].detail == {"attempt": 1, "why": "no", "at": "screen"}
    assert effects("k") == ["close_books", "unscreen"]


def test_items_keep_to_their_cap_and_their_results_to_the_order_of_the_list():
    run = start(Lines, items=TEN, i0="wait:go", i1="wait:go")
    reached("k", "i0"), reached("k", "i1")
    assert sorted(trace("k")) == ["i0", "i1"]

    open_gate("go")

    assert finish(run).result(Lines.line) == [f"{item} of k" for item in TEN]
    assert most_at_once(run, "line") == 2
    assert len({call.idempotency_key for call in calls("k")}) == len(calls("k")) == 11


def test_equal_items_are_separate_items():
    finish(start(Lines, items=["a", "a", "a"], a="sleep:0"))

    assert sorted(call.detail["place"] for call in calls("k", "a")) == [0, 1, 2]


def test_only_the_items_that_ran_are_undone_each_with_its_own_result():
    run = start(Lines, items=TEN, i2="wait:go apply", i3="wait:fail reject")
    reached("k", "i2"), reached("k", "i3")
    open_gate("fail")
    noted(run, "turned")
    open_gate("go")

    assert (finish(run).status, run.failure.step, run.failure.item) == ("compensated", "line", 3)
    assert (undone(), len(trace("k"))) == (["i0", "i1", "i2"], 7)
    assert calls("k", "undo_i1")[0].detail["got"] == "i1 of k"


def test_an_item_in_doubt_is_undone_without_a_result():
    finish(start(Lines, items=["a"], a="apply error"))

    assert [call.detail["got"] for call in calls("k", "undo_a")] == [None]


def test_three_of_ten_lines_fail_and_seven_go_on():
    run = finish(start(SomeLines, items=TEN, i1="reject", i4="apply error", i9="reject"))

    good = [item for item in TEN if item not in ("i1", "i4", "i9")]
    assert (run.status, run.failure, effects("k")) == ("completed", None, [*good, "last"])
    assert calls("k", "last")[0].detail["failed"] == ["i1", "i4", "i9"]
    assert run.result(SomeLines.line) == [f"{item} of k" for item in good]
    codes = {o.item: o.failure.code for o in run.outcomes(SomeLines.line) if o.failure}
    assert codes == {"i1": "no", "i4": "RuntimeError", "i9": "no"}


def test_after_a_partial_success_only_the_successes_are_undone():
    finish(start(SomeLines, items=["a", "b", "c"], b="reject", last="reject"))

    assert undone() == ["a", "c"]


def test_an_empty_list_gives_an_empty_result_and_nothing_to_undo():
    run = finish(start(Lines, last="reject"))

    assert (run.status, trace("k")) == ("compensated", ["last"])
    assert calls("k")[0].detail["saw"] == run.outcomes(Lines.line) == []


def test_many_batches_of_items_are_each_done_and_undone_once():
    run = finish(start(Wide, size=300, last="reject"), timeout=90)

    assert (run.status, calls("k")[0].detail["saw"], effects("k")) == ("compensated", 300, [])


def test_more_items_than_the_limit_are_refused_before_any_runs():
    run = finish(start(Wide, size=MAX_ITEMS + 1))

    assert (run.status, run.failure.code, effects("k")) == ("compensated", "too_many_items", [])
    assert "100,000" in run.failure.message


def test_a_remedy_is_skipped_when_its_step_succeeds():
    assert finish(start(Remedied)).status == "completed"
    assert trace("k") == ["charge", "ship", "notify"]


@pytest.mark.parametrize(
    ("ship", "why", "doubt"), [("reject", "no", False), ("error", "RuntimeError", True)]
)
def test_a_remedy_lets_the_saga_go_on_and_learns_why(ship, why, doubt):
    run = finish(start(Remedied, ship=ship))

    assert (run.status, trace("k")[-2:]) == ("completed", ["voucher", "notify"])
    assert calls("k", "voucher")[0].detail == {"attempt": 1, "why": why, "doubt": doubt}
    assert calls("k", "notify")[0].detail["saw"] is None


def test_a_remedy_that_fails_stops_for_a_person():
    run = finish(start(Remedied, ship="reject", voucher=["reject", "apply"]))
    assert (run.status, run.failure.step) == ("failed", "voucher")

    run.retry()

    assert (finish(run).status, effects("k")) == ("completed", ["charge", "notify", "voucher"])
