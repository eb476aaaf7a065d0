from django.db import transaction

from tests.lab.sagas import Checkout, Local
from tests.lab.script import effects, open_gate
from tests.lab.tools import finish, kinds, reached, start


def test_a_batch_gives_each_saga_its_own_outcome():
    with transaction.atomic():
        runs = [
            start(Local, key=f"k{n}", c="reject" if n % 3 == 0 else "apply") for n in range(150)
        ]

    for n, run in enumerate(runs):
        refused = n % 3 == 0
        assert finish(run).status == ("compensated" if refused else "completed")
        assert effects(run.key) == (["a", "b", "undo_a", "undo_b"] if refused else ["a", "b", "c"])


def test_a_slow_database_step_holds_up_no_neighbour():
    with transaction.atomic():
        runs = [start(Local, key=f"k{n}", a="wait:go" if n == 2 else "apply") for n in range(8)]
    slow = runs.pop(2)

    assert {finish(run).status for run in runs} == {"completed"}
    assert slow.refresh().status == "running"
    assert not any("attempt_failed" in kinds(run) for run in runs)
    open_gate("go")
    assert finish(slow).status == "completed"


def test_slow_calls_do_not_queue_behind_one_another():
    with transaction.atomic():
        runs = [start(Checkout, key=f"k{n}", authorize="wait:go apply") for n in range(6)]

    for run in runs:
        reached(run.key, "authorize")
    open_gate("go")

    assert {finish(run).status for run in runs} == {"completed"}
