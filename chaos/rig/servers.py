"""Private servers for the variants: RabbitMQ and PgBouncer."""

import os
import secrets
import threading
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from orchestrator.local import Process, free_port, programs
from orchestrator.local.accounts import hand_over, unprivileged_account
from orchestrator.local.server import HOST, Server

RABBITMQ = programs.Package(
    title="RabbitMQ",
    # Debian's /usr/sbin/rabbitmq-server is a wrapper for the system's own node, and has no
    # rabbitmq-env beside it.
    programs=("rabbitmq-server", "rabbitmq-env"),
    name="rabbitmq-server",
    on_conda_forge=False,
    places=("/usr/lib/rabbitmq/bin",),
)
EPMD = programs.Package(
    title="Erlang",
    programs=("epmd",),
    name="erlang-base",
    on_conda_forge=False,
    has_service=False,
)
PGBOUNCER = programs.Package(
    title="PgBouncer",
    programs=("pgbouncer",),
    name="pgbouncer",
    formula="pgbouncer",
    on_conda_forge=False,
    places=("/usr/sbin",),
)


class RabbitMQ(Server):
    """It has a port mapper of its own, since Erlang would start a daemon on every interface."""

    ready_message = "Server startup complete"

    def __init__(self, directory: Path) -> None:
        super().__init__(directory)
        self._mapper: Process | None = None

    @property
    def url(self) -> str:
        return f"amqp://chaos:{self._password}@{HOST}:{self.port}//"

    def close(self) -> None:
        try:
            super().close()
        finally:
            if self._mapper is not None:
                self._mapper.kill()

    def _create_files(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory(prefix="rabbitmq-", dir=self.directory)

    def _create_process(self, files: Path) -> Process:
        server = programs.require(RABBITMQ) / "rabbitmq-server"
        (files / "rabbitmq.conf").write_text(
            f"listeners.tcp.1 = {HOST}:{self.port}\ndistribution.listener.interface = {HOST}\n"
            f"default_user = chaos\ndefault_pass = {self._password}\n"
        )
        (files / "plugins").write_text("[].")
        env = {
            "PATH": os.environ["PATH"],
            "HOME": str(files),
            "LC_ALL": "C.UTF-8",
            "ERL_EPMD_ADDRESS": HOST,
            "ERL_EPMD_PORT": str(free_port()),
            "RABBITMQ_NODENAME": f"chaos-{secrets.token_hex(4)}@localhost",
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_CONF_ENV_FILE": str(files / "none"),
            "RABBITMQ_ADVANCED_CONFIG_FILE": str(files / "none.config"),
            "RABBITMQ_CONFIG_FILES": str(files / "none"),
            "RABBITMQ_CONFIG_FILE": str(files / "rabbitmq.conf"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(files / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(files / "data"),
            "RABBITMQ_LOG_BASE": str(files),
            "RABBITMQ_LOGS": "-",
            # One scheduler, which does not spin while it waits.
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none",
            "ERL_FLAGS": "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
        }
        if self._mapper is not None:
            self._mapper.kill()
        epmd = [programs.require(EPMD) / "epmd"]
        self._mapper = Process("epmd", epmd, env=env, log=self.directory / "epmd.log").start()
        log = self.directory / "rabbitmq.log"
        return Process("RabbitMQ", [server], env=env, log=log, cwd=files)


class PgBouncer(Server):
    ready_message = "process up"

    def __init__(self, directory: Path, postgres_url: str) -> None:
        super().__init__(directory)
        self.lock = threading.Lock()
        self._postgres = urlsplit(postgres_url)

    @property
    def url(self) -> str:
        login = self._postgres.netloc.rpartition("@")[0]
        return self._postgres._replace(netloc=f"{login}@{HOST}:{self.port}").geturl()

    def _create_files(self) -> TemporaryDirectory[str]:
        # Not with the logs: it refuses to run as root, and root's directories are closed to it.
        return TemporaryDirectory(prefix="pgbouncer-", dir="/tmp")

    def _create_process(self, files: Path) -> Process:
        program, postgres = programs.require(PGBOUNCER) / "pgbouncer", self._postgres
        (files / "users").write_text(f'"{postgres.username}" "{postgres.password}"\n')
        (files / "pgbouncer.ini").write_text(
            f"[databases]\n* = host={HOST} port={postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = {HOST}\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\n"
            "max_client_conn = 500\ndefault_pool_size = 10\nserver_login_retry = 1\n"
            "log_connections = 0\nlog_disconnections = 0\n"
        )
        account = unprivileged_account()
        for path in (files, *files.iterdir()):
            hand_over(account, path)
        return Process(
            "PgBouncer",
            [program, "pgbouncer.ini"],
            env={},
            log=self.directory / "pgbouncer.log",
            cwd=files,
            account=account,
        )
