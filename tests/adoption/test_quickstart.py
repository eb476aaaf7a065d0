"""Follows docs/quickstart.md, block by block, in a new project outside the checkout."""

import re
import signal
import subprocess
from contextlib import ExitStack
from urllib.parse import urljoin, urlsplit

import psutil
import pytest
import requests

from orchestrator.local import Process, Redis, create_database, drop_database, free_port
from tests.adoption.installing import build_wheel, create_environment
from tests.support import ROOT, subprocess_env, wait_until

PAGE = (ROOT / "docs/quickstart.md").read_text()
LOGIN = {"username": "ada", "password": "only-for-this-test"}


class Reader:
    """Does as the page says, with `own` in place of the values that a reader would change."""

    def __init__(self, directory, own, stack):
        text = PAGE
        for given, mine in own.items():
            assert given in text
            text = text.replace(given, mine)
        self.text = text
        self.directory = directory
        self.blocks = re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL)
        self._stack = stack
        self._env = subprocess_env(
            {
                "PYTHONPATH": str(ROOT / "tests/support/startup"),
                "DJANGO_SETTINGS_MODULE": None,
                "DJANGO_SUPERUSER_USERNAME": LOGIN["username"],
                "DJANGO_SUPERUSER_PASSWORD": LOGIN["password"],
                "DJANGO_SUPERUSER_EMAIL": "ada@example.com",
                "TMPDIR": str(directory.parent),
            }
        )

    def run(self, script, typed=None):
        done = subprocess.run(
            self._shell(script),
            input=typed,
            cwd=self.directory,
            env=self._env,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def type_commands(self):
        self.run(self._next("sh"))

    def leave_running(self):
        command = self._next("sh")
        log = self.directory.parent / f"{len(self.blocks)}.log"
        argv = self._shell(f"exec {command}")
        process = Process(command, argv, env=self._env, log=log, cwd=self.directory)
        self._stack.callback(lambda: print(process.output()))
        return self._stack.enter_context(process)

    def add_to_files(self):
        while self.blocks[0][0] == "python" and self.blocks[0][1].startswith("# "):
            heading, _, code = self._next("python").partition("\n")
            with (self.directory / heading.removeprefix("# ")).open("a") as file:
                file.write(code)

    def try_in_the_shell(self):
        printed = self.run("python manage.py shell --verbosity=0", typed=self._next("python"))
        assert printed == self._next("text")

    def _next(self, language):
        found, text = self.blocks.pop(0)
        assert found == language, text
        return text

    def _shell(self, script):
        return ["sh", "-ec", f". .venv/bin/activate\n{script}"]


@pytest.fixture
def reader(services, tmp_path):
    wheel, project, port = build_wheel(ROOT, tmp_path), tmp_path / "project", free_port()
    create_environment(project / ".venv", wheel, extras=["redis"], also=["psycopg[binary]"])
    with ExitStack() as stack:
        database = urlsplit(create_database(services.database_url, "quickstart"))
        stack.callback(drop_database, services.database_url, "quickstart")
        own = {
            "python3 -m venv .venv\n": "",
            '"/path/to/django-celery-sagas[': f'"{wheel}[',
            '"localhost"': repr(database.hostname),
            "5432": str(database.port),
            "your-password": database.password,
            "redis://localhost:6379/0": stack.enter_context(Redis(tmp_path)).url,
            "createsuperuser": "createsuperuser --noinput",
            "runserver": f"runserver --noreload {port}",
            "127.0.0.1:8000": f"127.0.0.1:{port}",
        }
        yield Reader(project, own, stack)


@pytest.mark.timeout(300)
def test_from_the_wheel_to_a_compensated_saga_in_the_admin(reader):
    reader.type_commands()
    origin = reader.run(
        "python -c 'import importlib.util as u; print(u.find_spec(\"orchestrator\"))'"
    )
    assert f"origin='{reader.directory}/.venv/" in origin
    reader.add_to_files()
    reader.type_commands()

    dev = reader.leave_running()
    dev.wait_for_output("a worker on: bank, celery.")
    reader.try_in_the_shell()

    site = reader.leave_running()
    (address,) = re.findall(r"<(http://127.*?)>", reader.text)
    site.wait_for_output(urlsplit(address).netloc)
    read_the_admin(address)
    site.stop()

    sagas = reader.directory / "bank/sagas.py"
    sound = sagas.read_text()
    sagas.write_text(sound + "def half_written(")
    dev.wait_for_output("Waiting for the code to change.")
    assert "SyntaxError" in dev.output()
    sagas.write_text(sound)
    reader.add_to_files()
    dev.wait_for_output("a worker on: bank, celery, mail.")
    reader.try_in_the_shell()
    assert "Dear bob, you have received 5." in dev.output()
    assert reader.blocks == []

    family, before = psutil.Process(dev.pid).children(recursive=True), dev.output()
    dev.signal(signal.SIGINT)
    assert dev.wait() == 0
    assert "Traceback" not in dev.output().removeprefix(before)
    assert family
    wait_until(lambda: not any(map(is_alive, family)))
    assert not list(reader.directory.glob("celerybeat*"))


def read_the_admin(address):
    with requests.Session() as browser:
        browser.trust_env = False
        form = browser.get(address)
        listing = browser.post(
            form.url, {**LOGIN, "csrfmiddlewaretoken": form.cookies["csrftoken"]}
        )
        links = dict.fromkeys(re.findall(r'href="([^"]+/change/)"', listing.text))
        undone, paid = (browser.get(urljoin(address, link)).text for link in links)

        assert all(word in undone for word in ("transfer:2", "account_closed", "refund", "<svg"))
        assert "transfer:1" in paid
        assert "account_closed" not in paid
        files = set(re.findall(r'(?:href|src)="(/static/[^"]+)"', listing.text + undone))
        assert "/static/orchestrator/saga.css" in files
        assert {browser.get(urljoin(address, file)).status_code for file in files} == {200}


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
