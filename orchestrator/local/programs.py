"""Finding programs such as the servers, and installing them when the machine has none."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from glob import glob
from pathlib import Path

from orchestrator.local.errors import ServiceError

HOMEBREW_PREFIXES = ("/opt/homebrew", "/usr/local", "/home/linuxbrew/.linuxbrew")


@dataclass(frozen=True, kw_only=True)
class Package:
    title: str
    programs: tuple[str, ...]
    name: str  # on Debian, where it also names the system service, and on conda-forge
    formula: str | None = None
    on_conda_forge: bool = True
    has_service: bool = True
    places: tuple[str, ...] = ()
    variable: str | None = None


POSTGRES = Package(
    title="Postgres",
    programs=("postgres", "initdb"),
    name="postgresql",
    formula="postgresql@17",
    places=(
        "/usr/lib/postgresql/*/bin",
        "/usr/pgsql-*/bin",
        *(f"{prefix}/opt/postgresql*/bin" for prefix in HOMEBREW_PREFIXES),
    ),
    variable="DATABASE_URL",
)
REDIS = Package(
    title="Redis",
    programs=("redis-server",),
    name="redis-server",
    formula="redis",
    places=("/usr/bin", *(f"{prefix}/opt/redis/bin" for prefix in HOMEBREW_PREFIXES)),
    variable="REDIS_URL",
)


def require(package: Package) -> Path:
    """The directory that holds the package's programs, installed first if need be."""
    if directory := find(package):
        return directory
    _install(package)
    if directory := find(package):
        return directory
    raise ServiceError(
        f"{package.title} was installed, but {package.programs[0]} is not on PATH. Add it there."
    )


def find(package: Package) -> Path | None:
    for directory in _places(package):
        if all(shutil.which(program, path=directory) for program in package.programs):
            return Path(directory).absolute()
    return None


def _places(package: Package) -> Iterator[str]:
    yield from os.get_exec_path()
    for pattern in package.places:
        yield from sorted(glob(pattern), key=_version, reverse=True)
    yield str(_conda_prefix(package) / "bin")


def _version(path: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", path)]


def _conda_prefix(package: Package) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "django-celery-sagas" / package.name


def _install(package: Package) -> None:
    commands = _install_commands(package)
    listing = "".join(f"\n  {shlex.join(command)}" for command in commands)
    print(f"{package.title} was not found. Installing it with:{listing}", file=sys.stderr)
    sys.stderr.flush()
    for command in commands:
        # Standard output belongs to the caller, who may be printing JSON there.
        if subprocess.run(command, stdin=subprocess.DEVNULL, stdout=2).returncode != 0:
            raise ServiceError(f"`{shlex.join(command)}` failed. {_by_hand(package)}")


def _install_commands(package: Package) -> list[list[str]]:
    root = os.geteuid() == 0
    apt = sys.platform == "linux" and shutil.which("apt-get")
    sudo = apt and shutil.which("sudo")
    if apt and root:
        return _apt(package)
    if sudo and subprocess.run(["sudo", "-n", "true"], capture_output=True).returncode == 0:
        return _apt(package, "sudo")
    if package.formula and shutil.which("brew") and not root:
        return [["brew", "install", package.formula]]
    condas = ("micromamba", "mamba", "conda") if package.on_conda_forge else ()
    if conda := next(filter(shutil.which, condas), None):
        target = ["--prefix", str(_conda_prefix(package))]
        channel = ["--override-channels", "--channel", "conda-forge"]
        return [[conda, "create", "--yes", *target, *channel, package.name]]
    if sudo and os.isatty(0):
        return _apt(package, "sudo")
    installers = ["apt with root or sudo", *(["Homebrew"] if package.formula else []), *condas]
    raise ServiceError(
        f"{package.title} was not found, and there is no way to install it: that takes "
        f"{' or '.join(installers)}. {_by_hand(package)}"
    )


def _apt(package: Package, *prefix: str) -> list[list[str]]:
    apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    install = [
        [*prefix, *apt, "update"],
        [*prefix, *apt, "install", "--no-install-recommends", package.name],
    ]
    if not package.has_service:
        return install
    # Debian starts a system service and enables it at boot. Only the programs are wanted.
    system = ["env", "PATH=/usr/sbin:/usr/bin:/sbin:/bin"]
    return [
        *install,
        [*prefix, *system, "service", package.name, "stop"],
        [*prefix, *system, "update-rc.d", package.name, "disable"],
    ]


def _by_hand(package: Package) -> str:
    otherwise = f", or set {package.variable} to a running server" if package.variable else ""
    return f"Install {package.title} and put {' and '.join(package.programs)} on PATH{otherwise}."
