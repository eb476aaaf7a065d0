import os
import signal
import sys

import psutil
import pytest

from orchestrator.local import Process, ServiceError
from tests.support import subprocess_env, wait_until


def shell(script, tmp_path, **options):
    return Process("script", ["/bin/sh", "-c", script], log=tmp_path / "logs/script.log", **options)


def state(pid):
    """None for a process that has ended."""
    try:
        status = psutil.Process(int(pid)).status()
    except psutil.NoSuchProcess:
        return None
    return None if status == psutil.STATUS_ZOMBIE else status


def grandchild(process):
    process.wait_for_output("\n")
    return int(process.output())


def test_both_streams_reach_the_log_across_restarts(tmp_path):
    script = 'echo "$WORD $(pwd -P)"; echo warning >&2; exec sleep 60'
    with shell(script, tmp_path, env={**os.environ, "WORD": "in"}, cwd=tmp_path) as process:
        process.wait_for_output("warning")
        first = process.pid
        process.restart().wait_for_output("warning")

        assert process.running
        assert process.pid != first
        assert process.output() == f"in {tmp_path}\nwarning\n" * 2
    assert not process.running


def test_stop_lets_a_process_finish_even_if_it_is_frozen(tmp_path):
    script = "trap 'echo finished; exit' TERM; sleep 60 & echo ready; wait"
    with shell(script, tmp_path) as process:
        process.wait_for_output("ready")
        process.signal(signal.SIGSTOP)

    assert process.output() == "ready\nfinished\n"


def test_stop_kills_a_group_that_ignores_it(tmp_path):
    with shell("trap '' TERM; sleep 60 & echo $!; wait", tmp_path) as process:
        child = grandchild(process)
        process.stop(timeout=0.1)

        assert not process.running
        wait_until(lambda: not state(child))


def test_signals_and_kill_reach_the_whole_group(tmp_path):
    with shell("sleep 60 & echo $!; wait", tmp_path) as process:
        child = grandchild(process)

        process.signal(signal.SIGSTOP)
        wait_until(lambda: state(child) == psutil.STATUS_STOPPED)
        process.kill()
        wait_until(lambda: not state(child))


def test_a_stubborn_group_does_not_outlive_a_killed_parent(tmp_path):
    log = tmp_path / "inner.log"
    program = f"""
import pathlib, time
from orchestrator.local import Process
argv = ["/bin/sh", "-c", "trap '' TERM; sleep 60 & echo $$ $!; wait"]
Process("inner", argv, log=pathlib.Path({str(log)!r})).start().wait_for_output("\\n")
print("ready", flush=True)
time.sleep(60)
"""
    argv = [sys.executable, "-c", program]
    with Process("parent", argv, log=tmp_path / "parent.log", env=subprocess_env()) as parent:
        parent.wait_for_output("ready")
        pids = log.read_text().split()
        assert [bool(state(pid)) for pid in pids] == [True, True]

        parent.kill()

        wait_until(lambda: not any(state(pid) for pid in pids), timeout=10)


@pytest.mark.parametrize(
    ("ending", "timeout", "fault"), [("exit 1", 30, "exited"), ("sleep 60", 0.1, "took over 0.1 s")]
)
def test_waiting_in_vain_shows_the_log(tmp_path, ending, timeout, fault):
    with shell(rf"printf 'bad byte \377\n'; {ending}", tmp_path) as process:
        process.wait_for_output("bad byte")

        with pytest.raises(ServiceError, match=f"script {fault} .*\nbad byte"):
            process.wait_for_output("ready", timeout=timeout)


def test_a_missing_program_is_named(tmp_path):
    process = Process("gateway", [tmp_path / "absent"], log=tmp_path / "log")

    with pytest.raises(ServiceError, match=r"Could not start gateway: .*absent"):
        process.start()
    assert not process.running
