"""Opens the stored databases with today's code, and drives all their sagas on together."""

import json
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from io import StringIO

from celery import current_app
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.db import connections
from django.db.migrations.executor import MigrationExecutor
from django.test import Client
from django.urls import reverse

from orchestrator import dead_letters
from orchestrator.testing import Simulation
from tests.formats import reading, rows
from tests.formats.hands import Hands
from tests.formats.sagas import CLASSES, ROUND
from tests.formats.world import CREATE_TABLE, SERVICE, world

FORMAT_1 = ("orchestrator", "0001_initial")
LISTS = [f"admin:orchestrator_{page}_changelist" for page in ("sagarun", "dashboard")]


class Today(Hands):
    """What a scenario can do after the upgrade, and what has been seen of it."""

    def __init__(self, scenario, recording):
        super().__init__(scenario)
        self.recording = recording
        self.books_at_first = self.books
        self.actions = list(scenario.then)
        self.seen = {}

    def runs_at_first(self):
        """Each stored run as it is now, after the status that the release showed."""
        shown = self.recording["shown"]
        return [(seen["status"], CLASSES[name].get(key)) for name, key, seen in shown]

    def deliver_replies(self):
        for text in self.recording["replies"]:
            current_app.tasks["orchestrator.reply"](text)

    def look(self, what, how):
        """An error is kept for this scenario's test, so that it fails no other."""
        try:
            self.seen[what] = how(self)
        except Exception as error:
            self.seen[what] = error

    def saw(self, what):
        if isinstance(seen := self.seen.get(what), Exception):
            raise seen
        return seen

    def act(self):
        if self.actions and not isinstance(self.seen.get("actions"), Exception):
            self.look("actions", self.actions.pop(0))


@dataclass
class Upgrade:
    scenarios: dict[str, Today] = field(default_factory=dict)
    damage: dict[str, str] = field(default_factory=dict)  # by moment, what saga_verify said
    lists: list[int] = field(default_factory=list)  # the status codes of the admin's lists


@contextmanager
def stored_databases(recordings, *, before_migrating=lambda: None):
    """Put the recordings in the place of the engine's tables, and migrate them."""
    try:
        _drop_tables()
        for alias in rows.ALIASES:
            # Not the command, whose post_migrate would install today's functions.
            MigrationExecutor(connections[alias]).migrate([FORMAT_1])
        with connections[SERVICE].cursor() as cursor:
            cursor.execute(CREATE_TABLE)
        now = time.time()
        for alias in rows.ALIASES:
            rows.load(alias, [(each["at"], each["tables"][alias]) for each in recordings], now=now)
        for each in recordings:
            world.restore(each["world"])
        before_migrating()
        _migrate()
        yield
    finally:
        world.clear()
        _drop_tables()
        _migrate()


def go_through(scenarios, dump):
    upgrade = Upgrade()
    with stored_databases([dump[each.name] for each in scenarios]), Simulation() as simulation:
        upgrade.scenarios = {each.name: Today(each, dump[each.name]) for each in scenarios}
        everyone = upgrade.scenarios.values()
        admin = Client()
        admin.force_login(User.objects.create_superuser("formats"))

        def look_at_all(moment):
            upgrade.damage[moment] = _verify()
            upgrade.lists += [admin.get(reverse(page)).status_code for page in LISTS]
            for today in everyone:
                today.look(f"runs {moment}", _read)
                today.look(f"pages {moment}", lambda today: _pages(today, admin))

        look_at_all("at first")
        while any(today.actions for today in everyone if not _has_failed(today)):
            for today in everyone:
                today.act()
            _work(simulation, ROUND)
        # Long enough for every timer, and for whatever still watches an action in doubt.
        _work(simulation, timedelta(days=2))
        look_at_all("at last")
        for today in everyone:
            today.look("ending", _ending)
    return upgrade


def _has_failed(today):
    return isinstance(today.seen.get("actions"), Exception)


def _work(simulation, time):
    simulation.advance(minutes=1)
    # The test kit has no dead workers of its own, so it takes over no leases.
    _command("saga_reconcile")
    simulation.advance(time - timedelta(minutes=1))


def _read(today):
    return [reading.read(name, key) for name, key, _ in today.recording["shown"]]


def _pages(today, admin):
    pages = []
    for _, run in today.runs_at_first():
        page = admin.get(reverse("admin:orchestrator_sagarun_change", args=[run.id]))
        shown = json.loads(_command("saga_show", str(run.id), "--json", "--full", "--payloads"))
        pages.append(
            {
                "id": str(run.id),
                "admin": (page.status_code, page.text),
                "saga_show": (shown["status"], len(shown["history"])),
                "timeline": run.timeline(),
            }
        )
    return pages


def _ending(today):
    runs = [run for _, run in today.runs_at_first()]
    return {
        "status": today.cls and today.run.status,
        "books": today.books,
        "complaints": world.accounts[today.order].complaints,
        "unfinished": [run.timeline() for run in runs if not run.ended],
        "late signals": [late.name for run in runs for late in run.late_signals()],
        "dead letters": [x.failure.code for x in dead_letters() if x.key.endswith(today.order)],
    }


def _verify():
    output = StringIO()
    try:
        call_command("saga_verify", stdout=output, stderr=output)
    except CommandError as error:
        output.write(str(error))
    return output.getvalue()


def _command(*arguments):
    output = StringIO()
    call_command(*arguments, stdout=output)
    return output.getvalue()


def _migrate():
    for alias in rows.ALIASES:
        call_command("migrate", database=alias, verbosity=0)


def _drop_tables():
    for alias in rows.ALIASES:
        with connections[alias].cursor() as cursor:
            cursor.execute(
                "SELECT oid::regprocedure::text FROM pg_proc WHERE proname ~ '^orchestrator_'"
            )
            for (function,) in cursor.fetchall():
                cursor.execute(f"DROP FUNCTION {function} CASCADE")
            for table in rows.tables(alias):
                cursor.execute(f"DROP TABLE {table} CASCADE")
            cursor.execute("DELETE FROM django_migrations WHERE app = 'orchestrator'")
