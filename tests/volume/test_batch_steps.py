from collections.abc import Sequence
from typing import Self

import pytest

from orchestrator import DefinitionError, Rejected, Saga, step
from orchestrator.authoring.definition import Definition
from tests.faults.tools import spent
from tests.lab.script import calls, effects
from tests.lab.tools import finish
from tests.volume.sagas import Bulk, Line


@pytest.fixture
def play(worker, transactional_db):
    """Starts a batch with these oddities in its middle, and checks that the rest complete."""

    def run(*oddities):
        lines = {f"k{n}": Line() for n in range(4)}
        lines |= {does: Line(does, pin="pin-4711") for does in oddities}
        lines |= {f"k{n}": Line() for n in range(4, 8)}
        runs = {run.key: finish(run) for run in Bulk.start_many(lines)}
        for key in lines.keys() - oddities:
            assert (runs[key].status, spent(runs[key])) == ("completed", [])
            assert runs[key].result(Bulk.pick) == f"bin of {key}"
            assert effects(key) == ["pack", "pick"]
        assert max(len(call.detail) for call in calls("batch", "pick")) > 1
        return [runs[does] for does in oddities]

    return run


def test_a_refusal_leaves_nothing_of_its_saga_and_the_rest_go_on(play):
    early, late = play("refuse", "refuse_late")

    assert (early.status, early.failure.code, effects("refuse")) == ("compensated", "no", [])
    assert (late.status, late.failure.step) == ("compensated", "pack")
    assert effects("refuse_late") == ["pick", "put_back"]


def test_a_member_that_raises_fails_alone(play, worker):
    (bad,) = play("raise")

    assert (bad.status, spent(bad), effects("raise")) == ("compensated", ["RuntimeError"] * 3, [])
    assert "pin-4711" not in bad.failure.message + bad.failure.traceback + worker.output()


def test_a_result_that_cannot_be_stored_fails_alone(play):
    (bad,) = play("junk")

    assert (bad.failure.code, effects("junk")) == ("unstorable_result", [])


def test_a_batch_whose_commit_goes_unheard_takes_effect_once(play):
    (run,) = play("lose_reply")

    assert (run.status, effects("lose_reply")) == ("completed", ["pack", "pick"])


# Last, because the worker then takes the step for slow, and makes its batches small.
def test_a_member_that_hangs_costs_the_others_no_attempt(play):
    (bad,) = play("hang")

    assert (bad.status, bad.failure.code, effects("hang")) == ("compensated", "timeout", [])


@pytest.mark.parametrize(
    ("options", "wrap", "message"),
    [
        ({"db": "default", "batch": True}, lambda f: f, "Put @classmethod below"),
        ({"db": "default"}, classmethod, "needs batch=True"),
        ({"external": True, "batch": True}, classmethod, "needs db="),
        ({"db": "default", "batch": True, "for_each": list}, classmethod, "cannot have for_each"),
    ],
)
def test_a_wrong_declaration_names_its_fix(options, wrap, message):
    with pytest.raises(DefinitionError, match=message):
        step(**options)(wrap(lambda cls, sagas: None))


def test_the_result_type_is_a_members_without_the_refusal():
    class Abstract(Saga[int]):
        @step(db="default", batch=True, no_undo=True)
        @classmethod
        def a(cls, sagas: Sequence[Self]) -> list[int | Rejected | None]: ...

        @step(db="default", batch=True, no_undo=True)
        @classmethod
        def b(cls) -> list[Rejected | None]: ...

    definition = Definition(Abstract)

    assert definition.code["a"].result.annotation == int | None
    assert not definition.code["b"].has_result
    assert "'b' must take (cls, sagas)." in definition.problems
