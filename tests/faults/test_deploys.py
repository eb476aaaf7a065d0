from tests.faults.tools import DONE, failures, spent
from tests.lab.releases import before
from tests.lab.script import effects, trace
from tests.lab.tools import finish, reached, start
from tests.lab.tuning import settings_env
from tests.support import wait_until

OLD = ["--include=tests.lab.releases.before"]
NEW = ["--include=tests.lab.releases.after"]


def test_sagas_in_flight_finish_on_their_own_steps_or_wait_visibly(start_worker):
    env = settings_env(LEASE=10, SWEEP_INTERVAL=0.05)
    old = start_worker(queues="inventory", pool="solo", env=env, args=OLD)
    versioned, *changed = (
        start(saga, key=saga.name)
        for saga in (before.Versioned, before.Inserted, before.Renamed, before.Removed)
    )
    wait_until(lambda: all(effects(run.key) for run in (versioned, *changed)))
    old.stop()

    new = start_worker(pool="solo", env=env, args=NEW)

    assert (finish(versioned).status, trace("versioned")) == ("completed", DONE)
    for run in changed:
        new.wait_for_output(f"1 unfinished sagas started on {run.name} v1")
        assert (run.refresh().status, trace(run.key)) == ("running", ["a"])

    start_worker(pool="solo", env=env, args=OLD)

    for run in changed:
        assert (finish(run).status, trace(run.key), failures(run)) == ("completed", DONE, [])


def test_a_worker_that_lacks_a_version_does_not_starve_its_recovery(start_worker, start_beat):
    env = settings_env(SWEEP_INTERVAL=1)
    start_beat(env=env)
    start_worker(queues="celery", pool="solo", env=env, args=NEW)
    start_worker(queues="inventory,payment", env=env, args=OLD)

    run = start(before.Renamed, b=["kill", "apply"])
    reached("k", "b")

    assert (finish(run).status, spent(run)) == ("completed", ["worker_lost"])
