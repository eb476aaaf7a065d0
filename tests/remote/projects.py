"""The two examples as running programs, each with a database and an account of its own."""

import secrets
import subprocess
import sys
from urllib.parse import urlsplit

import psutil
import psycopg
from psycopg import sql

from orchestrator.local import create_database, drop_database
from tests.remote.sagas import Errand
from tests.support import ROOT, subprocess_env, wait_until
from tests.support.environment import PYTHONPATH

EXAMPLES = ROOT / "examples"
STOCK = 10


class Project:
    def __init__(self, services, launcher):
        self._server, self._launcher = services.database_url, launcher
        password, server = secrets.token_hex(), urlsplit(self._server)
        create_database(self._server, self.name)
        self._as_owner(
            "CREATE ROLE {0} LOGIN PASSWORD {1}; ALTER DATABASE {0} OWNER TO {0}", password
        )
        self.url = (
            f"postgresql://{self.name}:{password}@{server.hostname}:{server.port}/{self.name}"
        )
        self.env = {
            "DATABASE_URL": None,
            "SECRET_KEY": None,
            "DJANGO_SETTINGS_MODULE": None,
            "PYTHONPATH": f"{EXAMPLES}:{PYTHONPATH}",
            f"{self.name.upper()}_DATABASE_URL": self.url,
        }

    def drop(self):
        drop_database(self._server, self.name)
        self._as_owner("DROP ROLE {0}")

    def _as_owner(self, statement, *values):
        with psycopg.connect(self._server) as connection:
            connection.execute(sql.SQL(statement).format(sql.Identifier(self.name), *values))

    def python(self, *arguments):
        done = subprocess.run(
            [sys.executable, *arguments],
            env=subprocess_env(self.env),
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def start_worker(self, *arguments):
        """It returns at once, so that several can start side by side."""
        argv = [sys.executable, "-m", "celery", "--quiet", f"--app={self.name}", "worker"]
        argv += [f"--hostname={self.name}@localhost", "--concurrency=1", "--loglevel=INFO"]
        argv += ["--without-gossip", "--without-mingle", "--without-heartbeat", *arguments]
        return self._launcher.process(self.name, argv, env=self.env | self.worker_env)

    def kill_pool(self):
        # If Celery looks while the process is still dying, it replaces it only five seconds later.
        (parent := psutil.Process(self.worker.pid)).suspend()
        try:
            (child,) = parent.children()
            child.kill()
            wait_until(lambda: child.status() == psutil.STATUS_ZOMBIE and child.num_threads() == 1)
        finally:
            parent.resume()

    def query(self, statement, *values):
        """The first column."""
        with psycopg.connect(self.url) as connection:
            cursor = connection.execute(statement, values)
            return [row[0] for row in cursor] if cursor.description else None

    def is_blocked(self):
        return self.query(
            "SELECT pid FROM pg_locks WHERE NOT granted AND relation = %s::regclass", self.table
        )

    def records(self, run):
        return self.query(f"SELECT key FROM {self.record_table} WHERE key ^@ %s", str(run.id))


class Warehouse(Project):
    name, step, table = "warehouse", "reserve", "warehouse_parcel"
    record_table = "orchestrator_idempotency_record"
    done, undone = "reserved", "released"
    worker_env = {"DJANGO_SETTINGS_MODULE": "tests.remote.warehouse_settings"}

    def manage(self, *arguments):
        return self.python("-m", "warehouse", *arguments)

    def errand(self, key):
        return Errand("reserve", "release", [{"code": key, "quantity": 1}])

    def effects(self, key):
        return self.query('SELECT status FROM warehouse_parcel WHERE "order" = %s', key)

    def available(self, code):
        return self.query("SELECT available FROM warehouse_item WHERE code = %s", code)[0]

    def outbox(self, key):
        return self.query("SELECT subscriber FROM orchestrator_delivery WHERE key = %s", key)

    def subscribers(self):
        return self.query("SELECT subscriber FROM orchestrator_subscription")


class Courier(Project):
    name, step, table = "courier", "book", "booking"
    record_table = "record"
    done, undone = "booked", "cancelled"
    worker_env = {}

    def errand(self, key):
        return Errand("book", "cancel", {"country": "GB"})

    def effects(self, key):
        return self.query("SELECT status FROM booking WHERE reference = %s", key)
