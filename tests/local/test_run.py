"""`./run`, copied beside an environment whose Python only records what it is asked."""

import os
import shutil
import subprocess

import pytest

from tests.support import ROOT

PYTHON = """#!/bin/sh
case "$*" in
-c* | *--version) ;;
*"pip install"*) echo "pip noise"; exit "${PIP_STATUS:-0}" ;;
*) pwd -P; printf '%s\\n' "$@"; exit 7 ;;
esac
"""


@pytest.fixture
def checkout(tmp_path):
    root = tmp_path / "a checkout"
    (root / ".venv/bin").mkdir(parents=True)
    (root / ".venv/bin/python").write_text(PYTHON)
    (root / ".venv/bin/python").chmod(0o755)
    (root / "requirements.txt").write_text("first==1\n")
    shutil.copy(ROOT / "run", root)
    return root


def run(checkout, *arguments, **env):
    return subprocess.run(
        [checkout / "run", *arguments],
        cwd=checkout.parent,
        env=os.environ | env,
        capture_output=True,
        text=True,
    )


def test_a_command_keeps_the_callers_directory_arguments_and_status(checkout):
    result = run(checkout, "demo", "--orders", "my orders.csv")

    directory, *arguments = result.stdout.splitlines()
    assert directory == str(checkout.parent)
    assert arguments == ["-P", "-m", "sagas_project.demo", "--orders", "my orders.csv"]
    assert result.returncode == 7


def test_the_environment_is_refreshed_only_when_the_pins_change(checkout):
    assert "Installing requirements.txt" in run(checkout, "demo").stderr
    assert run(checkout, "demo").stderr == ""

    (checkout / "requirements.txt").write_text("first==2\n")

    assert "Installing requirements.txt" in run(checkout, "demo").stderr


def test_a_failed_installation_is_tried_again(checkout):
    failed = run(checkout, "demo", PIP_STATUS="1")

    assert (failed.returncode, failed.stdout) == (1, "")
    assert "could not install requirements.txt" in failed.stderr
    assert "Installing requirements.txt" in run(checkout, "demo").stderr


def test_tests_are_found_from_another_directory(checkout):
    (checkout.parent / "payment").mkdir()

    assert f"pytest\n{checkout}/tests\n-k\n" in run(checkout, "test", "-k", "payment").stdout
    assert run(checkout, "test", "payment::one").stdout.endswith("pytest\npayment::one\n")


def test_the_tests_run_in_parallel_only_without_arguments(checkout):
    assert run(checkout, "test").stdout.endswith(f"{checkout}/tests\n--numprocesses=auto\n")
    assert "--numprocesses" not in run(checkout, "test", "--pdb").stdout


@pytest.mark.parametrize("failing", ["", "lint", "test"])
def test_ci_runs_both_halves_and_fails_if_either_does(checkout, failing):
    shutil.copytree(ROOT / ".ci", checkout / ".ci")
    (checkout / "run").write_text(f'#!/bin/sh\necho "$1"; [ "$1" != "{failing}" ]\n')

    result = subprocess.run([checkout / ".ci/run"], capture_output=True, text=True)

    assert result.stdout.split() == ["setup", "test", "lint"]
    assert result.returncode == (1 if failing else 0)


def test_a_machine_without_python_is_told_what_to_install(checkout, tmp_path):
    shutil.rmtree(checkout / ".venv")
    tools = tmp_path / "tools"
    tools.mkdir()
    for name in ("bash", "dirname"):
        (tools / name).symlink_to(shutil.which(name))

    result = run(checkout, "demo", PATH=str(tools))

    assert result.returncode == 1
    assert "found no Python 3.11 or newer" in result.stderr


def test_an_unknown_command_shows_the_usage(checkout):
    result = run(checkout, "dmeo")

    assert result.returncode == 2
    assert "no command 'dmeo'" in result.stderr
    assert "Usage: ./run" in result.stderr
