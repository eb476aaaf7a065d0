"""The reference shop is safe with nothing but its secrets and addresses set."""

import subprocess
import sys

import yaml
from django.core import checks

from tests.support import ROOT, subprocess_env

PROCFILE = dict(line.split(": ", 1) for line in (ROOT / "Procfile").read_text().splitlines())
COMPOSE = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
QUEUES = """
import django
django.setup()
from django.core.management import call_command
from orchestrator.management.development.readiness import queues
call_command("check", "--deploy", "--fail-level=DEBUG")
print(*queues())
"""


def test_check_deploy_is_clean_and_the_procfile_serves_every_queue():
    env = subprocess_env({"DJANGO_SETTINGS_MODULE": "sagas_project.settings", "PLAIN_HTTP": None})

    done = subprocess.run([sys.executable, "-c", QUEUES], env=env, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    verdict, used = done.stdout.splitlines()
    assert verdict == "System check identified no issues (0 silenced)."
    workers = [command.split() for command in PROCFILE.values() if " worker " in command]
    served = [queue for words in workers for queue in words[words.index("-Q") + 1].split(",")]
    assert sorted(served) == used.split()


def test_a_secret_key_that_was_made_up_is_reported(monkeypatch):
    monkeypatch.delenv("SECRET_KEY")

    assert "orders.W003" in [m.id for m in checks.run_checks(include_deployment_checks=True)]


def test_compose_runs_what_the_procfile_does_and_only_on_loopback():
    for name in PROCFILE.keys() - {"web", "release"}:
        assert COMPOSE[name]["command"] == PROCFILE[name]
    assert COMPOSE["release"]["command"][-1].replace("$$", "$") == PROCFILE["release"]
    assert [port for each in COMPOSE.values() for port in each.get("ports", ())] == [
        "127.0.0.1:8000:8000"
    ]
