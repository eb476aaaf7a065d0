"""Brings each scenario to its rest. It runs only in the release, and so may use its insides."""

import json
import logging
import sys
import time
from contextlib import ExitStack, suppress
from datetime import timedelta
from io import StringIO
from pathlib import Path
from unittest.mock import patch

from django.core.management import call_command
from django.db import connections
from django.test import override_settings

from orchestrator.execution import handover, transitions
from orchestrator.sweeps.lock_upkeep import tend_locks
from orchestrator.testing import Simulation, faults
from orchestrator.transport import wire
from tests.formats import reading, rows
from tests.formats.hands import Hands
from tests.formats.scenarios import SCENARIOS
from tests.formats.world import CREATE_TABLE, SERVICE, world


class _Stop(Exception):
    pass


class Release(Hands):
    """What a scenario can do before the upgrade."""

    def __init__(self, scenario, simulation, stack):
        super().__init__(scenario)
        self.simulation = simulation
        self.replies = []
        self._stack = stack
        self._driver = simulation.driver
        # So that no success claims the next job in the same write.
        self._driver._messaging.update(rows.ALIASES)

    def start(self, cls=None, *, second=False, **options):
        key = self.second_key if second else self.order
        return self.simulation.start(cls or self.cls, self.order, key=key, **options)

    def script(self, **moves):
        for name, words in moves.items():
            world.script(self.order, name, *words.split())

    def work(self, time=timedelta(0)):
        self.simulation.run()
        if time:
            self.simulation.advance(time)

    def work_now(self):
        """Unlike `work`, it does not sit out a backoff or a gate."""
        self.simulation.advance()

    def work_until(self, name, *, times=1):
        """Stop the workers once that many attempts at a method have been recorded."""
        self._stop_at("after", name, times, lambda task: None)

    def die_in(self, name, *, effect, times=1):
        """The worker dies with its claim stored, before or after the attempt's effect."""
        self._stop_at("before", name, times, lambda task: effect and faults._run(task.work(), None))

    def keep_replies(self):
        """Take the participants' replies out of the broker, to deliver after the upgrade."""
        messages = self._driver._broker.messages
        self.replies += [text for task, text in messages if task == wire.REPLY_TASK]
        assert self.replies

    def apply_notices(self):
        self._driver._recover("default")

    def leave_notices(self):
        """From now on, a worker dies before it goes on to the sagas that it has sent notices."""
        self._stack.enter_context(patch.object(transitions, "_with_woken", lambda done, *_: done))

    def leave_outboxes(self):
        """From now on, a caller dies before it delivers what it has put in an outbox."""
        self._stack.enter_context(patch.object(handover, "_deliver", lambda *_: 0))

    def idle(self, time):
        self._driver._clock.move(time.total_seconds())

    def sql(self, statement, using="default"):
        with connections[using].cursor() as cursor:
            cursor.execute(statement)

    def wake_gates(self):
        transitions.wake_gates()

    def tend_locks(self):
        """The sweep dies before it goes on to the sagas that it has sent notices."""
        with patch.object(transitions, "transact", lambda saga_ids: []):
            tend_locks()

    def prune(self):
        self.idle(timedelta(days=40))
        with override_settings(SAGAS={"SAGA_RETENTION": timedelta(days=35)}):
            call_command("saga_prune", stdout=StringIO())

    def _stop_at(self, hook, name, times, last_act):
        seen = []

        def watch(task):
            # A remote step's command is served by a task of its own, under the step's name.
            served = "@" if task.method and task.work().kind == "participant" else ""
            if served + task.name == name:
                seen.append(task)
                if len(seen) == times:
                    last_act(task)
                    raise _Stop

        setattr(self._driver, hook, watch)
        with suppress(_Stop):
            self.simulation.run()
        setattr(self._driver, hook, lambda task: None)
        assert len(seen) == times, f"{name} never came: {self.simulation.trace()}"


def record(scenario):
    world.clear()
    for alias in rows.ALIASES:
        with connections[alias].cursor() as cursor:
            cursor.execute("; ".join(f"DELETE FROM {table}" for table in rows.tables(alias)))
    with Simulation() as simulation, ExitStack() as stack:
        release = Release(scenario, simulation, stack)
        scenario.before(release)
        runs = [(run.name, run.key or scenario.name) for run in simulation.runs()]
        return {
            "at": time.time(),
            "shown": [[name, key, reading.read(name, key)] for name, key in runs],
            "tables": {alias: rows.save(alias) for alias in rows.ALIASES},
            "world": world.saved(),
            "replies": release.replies,
        }


def main():
    logging.disable()
    for alias in connections:
        call_command("migrate", database=alias, run_syncdb=True, verbosity=0)
    with connections[SERVICE].cursor() as cursor:
        cursor.execute(CREATE_TABLE)
    dump = {name: record(scenario) for name, scenario in SCENARIOS.items()}
    Path(sys.argv[1]).write_text(json.dumps(dump, separators=(",", ":")))
