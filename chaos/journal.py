"""What the shop told its customers, kept outside Postgres so that a lost commit would show."""

import json
import os
from pathlib import Path
from typing import Any, Literal

# A customer's next request after the order itself. "nothing" is for an order that was rejected.
Request = Literal["cancellation", "return", "parcel", "nothing"]


class Journal:
    """Orders are offered in index order. Those from `accepted` up to `offered` are in doubt."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.offered = 0
        self.offered_at = 0.0
        self.accepted = 0
        self.requests: dict[int, Request] = {}
        written = path.read_bytes() if path.exists() else b""
        # A kill can cut the last line short.
        self._length = written.rfind(b"\n") + 1
        for line in written[: self._length].splitlines():
            self._apply(json.loads(line))

    def offer(self, count: int, *, at: float) -> None:
        self._append({"offered": self.offered + count, "at": at})

    def accept(self) -> None:
        self._append({"accepted": self.offered})

    def note(self, index: int, request: Request) -> None:
        self._append({"order": index, "request": request})

    def _append(self, entry: dict[str, Any]) -> None:
        line = json.dumps(entry).encode() + b"\n"
        with self._path.open("ab") as file:
            file.truncate(self._length)
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
        self._length += len(line)
        self._apply(entry)

    def _apply(self, entry: dict[str, Any]) -> None:
        match entry:
            case {"offered": offered, "at": at}:
                self.offered, self.offered_at = offered, at
            case {"accepted": accepted}:
                self.accepted = accepted
            case _:
                self.requests[entry["order"]] = entry["request"]
