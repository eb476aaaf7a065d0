"""The parts that decide what a run does, and what it notices."""

import os
import threading
import time
from itertools import islice
from types import SimpleNamespace

import pytest

from chaos import sabotage
from chaos.faults.kinds import KINDS, schedule
from chaos.faults.strikes import Strike
from chaos.journal import Journal
from chaos.load import Load
from chaos.options import parse_options
from chaos.rig import files, hosts, supervisor
from chaos.rig.addresses import forget_foreign_addresses
from chaos.rig.members import Worker
from orchestrator.core import jobs
from orchestrator.core.state import Job
from orchestrator.core.values import Op, Ref
from orchestrator.local import Process, ServiceError


def test_the_seed_decides_the_faults_and_the_orders():
    def plan(seed):
        return [*islice(schedule(seed, list(KINDS), every=1), 100), Load(seed).cart(7)]

    assert plan(1) == plan(1)
    assert all(one != other for one, other in zip(plan(1), plan(2), strict=True))
    assert {fault.kind for fault in plan(1)[: len(KINDS)]} == set(KINDS)
    assert [kind for kind in KINDS if not hasattr(Strike, kind.replace("-", "_"))] == []


def test_the_journal_survives_a_line_that_was_cut_short(tmp_path):
    path = tmp_path / "journal"
    journal = Journal(path)
    journal.offer(5, at=1)
    journal.accept()
    journal.offer(3, at=2)
    path.write_bytes(path.read_bytes() + b'{"accep')

    resumed = Journal(path)
    assert (resumed.accepted, resumed.offered, resumed.offered_at) == (5, 8, 2)
    resumed.accept()
    assert Journal(path).accepted == 8


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ("--seconds nan", "not a number from"),
        ("--sagas -1", "not a whole number from"),
        ("--only kill-everything", "is none of kill-worker"),
        ("--only partition", "needs --hosts"),
        ("--only kill-child --pool threads", "needs --pool prefork"),
        ("--only none --faults 1", "cannot be reached"),
        ("--hosts 3 --workers 2", "leave out --workers"),
        ("--seconds 10 --limit 5", "must not be less"),
    ],
)
def test_bad_options_are_refused(arguments, error, capsys):
    with pytest.raises(SystemExit):
        parse_options(arguments.split())
    assert error in capsys.readouterr().err


def test_the_callers_own_addresses_are_forgotten():
    names = "DATABASE_URL PAYMENT_DATABASE_URL PGHOST REDIS_URL CELERY_BROKER_URL STRIPE_API_KEY"
    environ = dict.fromkeys([*names.split(), "PATH"], "x")
    forget_foreign_addresses(environ)
    assert environ == {"PATH": "x"}


def test_hosts_are_not_made_in_the_machines_own_network(tmp_path, monkeypatch):
    monkeypatch.setattr(hosts, "_run", lambda *argv: pytest.fail(f"it ran {argv}"))
    with pytest.raises(ServiceError, match="own network namespace"):
        hosts.create_hosts(3, tmp_path, None)


def test_the_lease_check_can_still_be_taken_out(monkeypatch):
    for function in (jobs.claimable, jobs.claim, jobs.report):
        monkeypatch.setattr(function, "__code__", function.__code__)
    job = Job(ref=Ref("reserve", Op.DO, 0, 0), queue="q", holder="another")
    state = SimpleNamespace(jobs={job.ref.id: job})

    assert jobs.claimable(state, 1, "q") == []
    sabotage.remove_lease_check()
    assert jobs.claimable(state, 1, "q") == [job]


@pytest.fixture
def watched(tmp_path, monkeypatch):
    """A supervisor whose one worker runs no probe, and for which each look takes a minute."""
    clock = SimpleNamespace(monotonic=iter(range(0, 6000, 60)).__next__)
    monkeypatch.setattr(supervisor, "time", clock)
    up = SimpleNamespace(running=True)
    database, broker = (
        SimpleNamespace(lock=threading.Lock(), server=SimpleNamespace(process=up)) for _ in "12"
    )
    with Process("worker1", ["sleep", "100"], log=tmp_path / "log") as process:
        worker = Worker(process, tmp_path, None)
        shop = SimpleNamespace(
            members=[worker],
            workers=[worker],
            beat=None,
            pooler=None,
            gateway_process=up,
            database=database,
            broker=broker,
        )
        watcher = supervisor.Supervisor(shop)

        def look(times):
            for _ in range(times):
                watcher.look()
            return [finding.kind for finding in watcher.findings.values()]

        yield worker, broker, look


def test_a_worker_that_exits_is_reported_and_not_restarted(watched):
    worker, _, look = watched
    worker.process.kill()
    with worker.lock:
        assert look(1) == []
    assert look(1) == ["process_exited"]
    assert not worker.process.running


def test_a_worker_is_deaf_once_no_fault_explains_its_silence(watched, tmp_path):
    worker, broker, look = watched
    with broker.lock:
        assert look(5) == []
    assert look(1) == []
    os.utime(files.heard(tmp_path, worker.name), (time.time(), time.time()))
    assert look(2) == []
    assert look(1) == ["worker_deaf"]
