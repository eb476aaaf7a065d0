"""How the run talks to its processes without Postgres: files in their working directory."""

from pathlib import Path

JOURNAL = "journal.jsonl"
CLOSING = "closing"  # the starter is to place no more orders
SERVED = "served"  # and it has made its last request
PROBE_TASK = "chaos.probe"


def heard(directory: Path, worker: str) -> Path:
    """Its modification time is when the last probe that the worker ran was sent."""
    return directory / f"{worker}.heard"


def skew(directory: Path, worker: str) -> Path:
    """It holds the seconds by which the worker's clock is ahead."""
    return directory / f"{worker}.skew"
