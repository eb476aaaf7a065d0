"""Dropping root's privileges, which Postgres refuses to run with."""

import os
import pwd
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

from orchestrator.local.errors import ServiceError

Account: TypeAlias = pwd.struct_passwd


def unprivileged_account() -> Account | None:
    """The account to switch to, or None when this process is not root."""
    if os.geteuid() != 0:
        return None
    for name in ("postgres", "nobody"):
        with suppress(KeyError):
            return pwd.getpwnam(name)
    raise ServiceError(
        "Postgres cannot run as root, and this machine has no 'postgres' or 'nobody' account. "
        "Run as an ordinary user, or set DATABASE_URL."
    )


def run_as(account: Account | None) -> dict[str, Any]:
    """Keyword arguments for `subprocess`."""
    if account is None:
        return {}
    return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}


def can_enter(account: Account | None, directory: Path) -> bool:
    if account is None:
        return True
    return subprocess.run(["test", "-x", directory], **run_as(account)).returncode == 0


def hand_over(account: Account | None, path: Path) -> None:
    if account is not None:
        os.chown(path, account.pw_uid, account.pw_gid)
