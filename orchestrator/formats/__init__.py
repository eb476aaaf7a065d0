"""Reading what earlier releases stored. Like the core, it is pure.

Format 2 stores a state or a transition's events as `[2, value]`. Format 1 stored the bare value,
so its code fails on what it does not know, and cannot misread it.
"""

from typing import Final

FORMAT: Final = 2


def is_old_state(stored: str) -> bool:
    return stored.startswith("{")


def are_old_events(stored: str) -> bool:
    return stored.startswith("[{")
