"""One Restate node and its service, and the ways of starting sagas on them."""

import json
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection

from benchmarks import isolation
from benchmarks.check import Result, TrialFailed
from benchmarks.contenders import CALLERS
from benchmarks.harness import latency, throughput
from benchmarks.harness.processes import running
from benchmarks.harness.site import Site, poll
from benchmarks.harness.system import System
from benchmarks.peers.journal import program
from orchestrator.local import Process

HOST = "127.0.0.1"
# The namespace is the benchmark's own, so Restate's usual ports are free.
INGRESS, ADMIN, SERVICE = 8080, 9070, 9080
CORES = os.cpu_count() or 1

_SETTINGS = {
    "RESTATE_BIND_IP": HOST,
    "RESTATE_ADVERTISED_HOST": HOST,
    "RESTATE_LISTEN_MODE": "tcp",
    "RESTATE_DISABLE_TELEMETRY": "true",
    "RESTATE_DISABLE_PROMETHEUS": "true",
    "RESTATE_LOG_FILTER": "warn",
    # On few cores, the default of 24 partitions only makes each batch of its log smaller.
    "RESTATE_DEFAULT_NUM_PARTITIONS": str(max(CORES // 2, 1)),
    "RESTATE_DEFAULT_JOURNAL_RETENTION": "0s",
}
# What the SDK's own `serve` runs, with a process per core, uvloop and no access log.
_SERVE = [
    *("-m", "uvicorn", "--http=zttp", "--http2", "--loop=uvloop", "--lifespan=off"),
    *("--no-access-log", f"--host={HOST}", f"--port={SERVICE}", f"--workers={CORES}"),
    "benchmarks.peers.journal.service:app",
]
_SERVING = "Started server process"


@contextmanager
def node(site: Site) -> Iterator[None]:
    # The server asks its makers for updates at every start, whatever its settings say.
    if not isolation.is_isolated():
        raise TrialFailed("Restate's server runs only in a namespace with nothing but loopback.")
    site.probe.execute('CREATE TABLE done (key text COLLATE "C" PRIMARY KEY)')
    argv = [str(program.find()), "--no-logo", f"--base-dir={site.directory / 'restate'}"]
    server = Process("Restate", argv, env=_SETTINGS, log=site.directory / "restate.log")
    try:
        server.start()
        with running(site.directory, _SERVE, ready=_SERVING) as (service,):
            poll(lambda: service.output().count(_SERVING) / CORES)
            poll(lambda: _accepts(ADMIN, "/deployments", {"uri": f"http://{HOST}:{SERVICE}"}))
            poll(lambda: _accepts(INGRESS, "/Orders/many", []))
            yield
    finally:
        server.kill()


def _accepts(port: int, path: str, body: object) -> bool:
    with suppress(OSError, TrialFailed), closing(HTTPConnection(HOST, port, timeout=30)) as http:
        _post(http, path, body)
        return True
    return False


def _post(http: HTTPConnection, path: str, body: object) -> None:
    http.request("POST", path, json.dumps(body).encode(), {"content-type": "application/json"})
    response = http.getresponse()
    answer = response.read()
    if response.status >= 300:
        raise TrialFailed(f"Restate answered {path} with {response.status}: {answer!r}")


def _system(handler: str) -> System:
    """One kept connection of the standard library's, which costs less than the SDK's client."""
    http = HTTPConnection(HOST, INGRESS)
    return System(
        start=lambda saga: _post(http, f"/Orders/{handler}/send", saga),
        start_many=lambda sagas: _post(http, "/Orders/many/send", list(sagas)),
    )


def plain(site: Site, size: int) -> Result:
    return throughput.singly(site, _system("plain"), size)


def once(site: Site, size: int) -> Result:
    return throughput.singly(site, _system("once"), size)


def plain_from_many(site: Site, size: int) -> Result:
    return throughput.singly(site, _system("plain"), size, processes=CALLERS)


def once_from_many(site: Site, size: int) -> Result:
    return throughput.singly(site, _system("once"), size, processes=CALLERS)


def bulk(site: Site, size: int) -> Result:
    return throughput.in_bulk(site, _system("plain"), size)


def idle(site: Site, size: int) -> Result:
    return latency.idle(site, _system("once"), size)
