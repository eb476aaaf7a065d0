"""What the sweep commands print."""

from collections import Counter


def summary(found: Counter[str], *, verb: str) -> str:
    counts = [f"{name.replace('_', ' ')}: {count}" for name, count in found.items() if count]
    return f"{verb} {', '.join(counts)}." if counts else "Nothing to do."
