"""A process is killed, or its connection cut, after each SQL statement in turn."""

import re
import sys

import pytest

from orchestrator.api.run import Run
from orchestrator.models import Notice, OutboxMessage, SagaRun, SemanticLock, StepRun
from orchestrator.store import sagas
from tests.faults.tools import DONE, UNDONE, spent
from tests.lab.script import calls, effects
from tests.lab.tools import finish
from tests.lab.tuning import settings_env
from tests.support import wait_until

FAULTS = ("kill", "cut")


@pytest.fixture
def wreck(launcher):
    """Leaves a saga at every crash point of some scenes, and lets a real worker clear up."""

    def play(*scenes):
        drivers = {
            f"{scene}-{fault}": launcher.process(
                scene,
                [sys.executable, "-m", "tests.lab.crashing", scene, fault],
                env=settings_env(),
                forked=True,
            )
            for scene in scenes
            for fault in FAULTS
        }
        keys = []
        for prefix, driver in drivers.items():
            driver.wait_for_output("rounds: ", timeout=200)
            rounds = int(re.search(r"rounds: (\d+)", driver.output())[1])
            assert rounds > 3
            keys += [f"{prefix}-{nth}" for nth in range(1, rounds + 1)]
        env = settings_env(LEASE=4) | {"LAB_COPIES": " ".join(keys)}
        launcher.worker(env=env, args=["--include=tests.lab.copies"])
        wait_until(lambda: not OutboxMessage.objects.using("inventory").exists())
        runs = {row.key: finish(Run(sagas.by_id(row.id))) for row in SagaRun.objects.all()}
        listed = StepRun.objects.filter(status="parked", error__startswith="unconfirmed:")
        assert StepRun.objects.filter(finished_at=None).count() == listed.count()
        assert not SemanticLock.objects.exists()
        assert not Notice.objects.exists()
        return keys, runs

    return play


def test_a_saga_runs_once_if_its_order_committed_and_otherwise_never(wreck):
    keys, runs = wreck("start", "outbox")

    for key in keys:
        assert effects(key) == ([*DONE, "order"] if key in runs else []), key
    assert {run.status for run in runs.values()} == {"completed"}
    assert 0 < len(runs) < len(keys)


@pytest.mark.timeout(240)
def test_links_and_barriers_converge_with_each_effect_once(wreck):
    keys, runs = wreck("links")

    for key in keys:
        run = runs[key]
        assert (run.status, run.failure.code) == ("compensated", "no"), key
        assert effects(key) == UNDONE, key
        assert [call.detail["got"] for call in calls(key, "undo_b")][-1] == f"b of {key}"
    # A fault of the engine's own database uses no attempt.
    assert {key: spent(runs[key]) for key in keys if "cut" in key and spent(runs[key])} == {}


def test_the_next_sweep_finishes_what_a_broken_one_began(wreck):
    keys, runs = wreck("sweep")

    for key in keys:
        assert (runs[key].status, runs[key].failure.code) == ("compensated", "cancelled"), key
        assert (effects(key), spent(runs[key])) == (UNDONE, ["worker_lost"]), key
        assert effects(f"{key}-relayed") == DONE, key
