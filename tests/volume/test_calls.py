import os
import signal
import time

import pytest

from orchestrator import Saga, step
from orchestrator.authoring.definition import Definition
from tests.faults.tools import failures, spent
from tests.lab.sagas import Checkout
from tests.lab.script import effects
from tests.lab.tools import finish, start
from tests.lab.tuning import settings_env
from tests.support import wait_until
from tests.volume.conftest import INCLUDE
from tests.volume.sagas import Awaiting, Calling, Errand

pytestmark = pytest.mark.django_db(transaction=True)


def in_flight(folder, count, *, prefix="k"):
    """Calls that last until the test lets them go, once the worker knows the step for slow."""
    finish(Calling.start(Errand(), key=f"{prefix}-first"))
    runs = Calling.start_many({f"{prefix}{n}": Errand(str(folder)) for n in range(count)})
    wait_until(lambda: len(list(folder.glob(f"{prefix}*"))) == count)
    return runs


class TestOnTheirOwnWorkers:
    def test_a_warm_shutdown_waits_for_the_calls(self, start_worker, tmp_path):
        worker = start_worker(concurrency=1, env=settings_env(LEASE=60), args=INCLUDE)
        runs = in_flight(tmp_path, 3)
        assert finish(start(Checkout, key="passing")).status == "completed"

        os.kill(worker.pid, signal.SIGTERM)
        time.sleep(1)  # long enough for a worker that would not wait to be gone
        (tmp_path / "go").touch()
        wait_until(lambda: not worker.running)

        assert [run.refresh().status for run in runs] == ["completed"] * 3

    def test_a_crowd_of_lost_calls_resumes_side_by_side(self, start_worker, tmp_path):
        worker = start_worker(concurrency=1, env=settings_env(), args=INCLUDE)
        runs = in_flight(tmp_path, 12)

        worker.kill()
        worker.start()
        finish(Calling.start(Errand(), key="teaches"))
        wait_until(lambda: len(list(tmp_path.glob("k*"))) >= 12 + 8)
        (tmp_path / "go").touch()

        for run in map(finish, runs):
            assert (run.status, len(failures(run)), spent(run)) == ("completed", 1, [])


@pytest.mark.usefixtures("worker")
class TestOnOneSlot:
    def test_slow_calls_run_by_the_hundred_and_hold_up_no_other_saga(self, tmp_path):
        runs = in_flight(tmp_path, 120)

        assert finish(start(Checkout, key="passing")).status == "completed"
        (tmp_path / "go").touch()
        assert {finish(run).status for run in runs} == {"completed"}

    def test_calls_that_suddenly_use_the_orm_share_a_few_connections(self):
        finish(Calling.start(Errand(), key="first"))

        runs = Calling.start_many({f"k{n}": Errand(orm=True) for n in range(40)})

        assert 1 < max(finish(run).result(Calling.call) for run in runs) <= 8

    def test_async_steps_share_a_loop_and_can_use_results_and_the_orm(self):
        done, undone = map(finish, Awaiting.start_many({"k": Errand(), "refused": Errand()}))

        assert (done.status, effects("k")) == ("completed", ["call"])
        assert (undone.status, effects("refused")) == ("compensated", ["call", "call_off"])
        assert done.result(Awaiting.call) == undone.result(Awaiting.call)


def test_a_database_step_cannot_be_async():
    class Abstract(Saga[int]):
        @step(db="default", no_undo=True)
        async def write(self) -> None: ...

    assert any("only code with external=True" in p for p in Definition(Abstract).problems)
