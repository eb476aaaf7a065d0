"""Hosts as network namespaces, on a bridge in a namespace that the run has to itself.

The servers still listen on 127.0.0.1 alone. A host has no loopback of its own, and routes that
address over its cable, so every URL is the same everywhere.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from orchestrator.local import Process, ServiceError, programs

NETWORK, HUB, BRIDGE = "192.0.2.0/24", "192.0.2.1", "hub"
IP = programs.Package(
    title="iproute2",
    programs=("ip",),
    name="iproute2",
    on_conda_forge=False,
    has_service=False,
    places=("/usr/sbin", "/sbin"),
)
_LEFT = "CHAOS_NAMESPACE_LEFT"


def is_isolated() -> bool:
    """Whether this very process has left the namespace that it was started in."""
    pid, _, namespace = os.environ.get(_LEFT, "").partition(" ")
    return pid == str(os.getpid()) and namespace != _namespace()


def isolate() -> None:
    """Start this program again in a new network namespace, unless that has been done."""
    if sys.platform != "linux":
        raise ServiceError("--hosts needs Linux, for its network namespaces.")
    if is_isolated():
        return
    programs.require(IP)
    as_user = [] if os.geteuid() == 0 else ["--user", "--map-current-user", "--keep-caps"]
    unshare = ["unshare", *as_user, "--net"]
    _run(*unshare, "true")
    environment = {**os.environ, _LEFT: f"{os.getpid()} {_namespace()}"}
    os.execvpe("unshare", [*unshare, sys.executable, *sys.orig_argv[1:]], environment)


class Host:
    def __init__(self, number: int, holder: Process) -> None:
        self.lock = threading.Lock()
        self.enter = ("nsenter", f"--net=/proc/{holder.pid}/ns/net")
        self._address, self._cable = f"192.0.2.{10 + number}", f"host{number}"
        _ip(f"link add {self._cable} type veth peer name eth0 netns {holder.pid}")
        _ip(f"link set {self._cable} master {BRIDGE} up")
        _route_loopback("eth0", *self.enter)
        _ip(f"address add {self._address}/24 dev eth0", *self.enter)
        _ip("link set eth0 up", *self.enter)
        _ip(f"route add 127.0.0.1 via {HUB} src {self._address}", *self.enter)

    @contextmanager
    def cut_off(self) -> Iterator[None]:
        """Packets vanish in both directions, and neither side is told."""
        _ip(f"link set {self._cable} nomaster")
        yield
        _ip(f"link set {self._cable} master {BRIDGE}")

    @contextmanager
    def unanswered(self) -> Iterator[None]:
        """What it sends arrives, and nothing comes back."""
        _ip(f"route add blackhole {self._address}")
        yield
        _ip(f"route delete blackhole {self._address}")


def create_hosts(count: int, directory: Path, stack: ExitStack) -> list[Host]:
    if not is_isolated():
        raise ServiceError("Hosts are made only inside the run's own network namespace.")
    _ip("link set lo up")
    # A bridge with no address of its own takes one of its ports', and changes it when that goes.
    _ip(f"link add {BRIDGE} address 02:00:00:00:00:01 type bridge")
    _ip(f"address add {HUB}/24 dev {BRIDGE}")
    _ip(f"link set {BRIDGE} up")
    _route_loopback(BRIDGE)
    hosts = []
    for number in range(1, count + 1):
        argv = ["unshare", "--net", "sh", "-c", "echo ready; exec sleep infinity"]
        holder = Process(f"host {number}", argv, log=directory / "hosts.log")
        stack.callback(holder.kill)
        holder.start().wait_for_output("ready")
        hosts.append(Host(number, holder))
    return hosts


def _namespace() -> str:
    return os.readlink("/proc/self/ns/net")


def _route_loopback(device: str, *prefix: str) -> None:
    _run(*prefix, "sh", "-c", f"echo 1 >/proc/sys/net/ipv4/conf/{device}/route_localnet")


def _ip(arguments: str, *prefix: str) -> None:
    _run(*prefix, str(programs.require(IP) / "ip"), *arguments.split())


def _run(*argv: str) -> None:
    try:
        subprocess.run(argv, capture_output=True, text=True, check=True, start_new_session=True)
    except (OSError, subprocess.CalledProcessError) as error:
        reason = getattr(error, "stderr", error)
        raise ServiceError(f"--hosts could not run `{' '.join(argv)}`: {reason}") from error
