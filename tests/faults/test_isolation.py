"""One damaged saga or frozen database holds up nothing else."""

from datetime import timedelta

import pytest
from django.db import connections, transaction
from django.utils import timezone

from orchestrator import Retry, Saga, TryAgain, step
from orchestrator.authoring import registry
from orchestrator.execution.link import run_link
from orchestrator.models import Notice, SagaRun
from tests.lab.sagas import Marking
from tests.lab.tools import finish, start
from tests.lab.tuning import settings_env


@pytest.mark.parametrize("with_beat", [True, False])
def test_a_frozen_service_database_stops_neither_work_nor_recovery(launcher, with_beat):
    frozen = connections["inventory"].copy()
    try:
        frozen.cursor().execute("BEGIN; LOCK TABLE orchestrator_outbox")
        launcher.worker(concurrency=1, env=settings_env())
        if with_beat:
            launcher.beat(env=settings_env())

        assert finish(start(Marking, pause=["kill", "apply"])).status == "completed"
    finally:
        frozen.close()


def test_unreadable_sagas_at_the_front_of_a_queue_hold_up_no_other(start_worker):
    with transaction.atomic():
        damaged = [start(Marking, key=f"k{n}") for n in range(6)]
        SagaRun.objects.filter(id__in=[run.id for run in damaged[:3]]).update(state="?")
        for run in damaged[3:]:
            Notice.objects.create(saga_id=run.id, trigger="{}", created_at=timezone.now())
    healthy = start(Marking, key="healthy")

    start_worker(env=settings_env(BATCH_SIZE=2))

    assert finish(healthy).status == "completed"
    assert Notice.objects.count() == 3


def test_a_pause_beyond_the_calendar_costs_the_batch_nothing(transactional_db):
    class Never(Saga[int]):
        name = "never"

        @step(
            db="default",
            no_undo=True,
            retry=Retry(backoff=timedelta.max, max_backoff=timedelta.max),
        )
        def wait(self) -> None:
            raise TryAgain(timedelta.max if self.input else None)

    try:
        runs = [Never.start(0, key="a"), Never.start(1, key="b"), start(Marking)]
        run_link("", [str(run.id) for run in runs], next_queue=None)

        assert [run.history()[-1].kind for run in runs[:2]] == ["rescheduled"] * 2
        assert runs[2].refresh().status == "completed"
    finally:
        registry.unregister(Never)
