"""Each judge on the core as it is: that it passes, which lines it runs, and what it costs."""

import signal
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType
from typing import Any

from mutate.forks import in_forks
from mutate.judges import Judge
from mutate.loading import CORE
from mutate.mutants import digest

Lines = defaultdict[str, Counter[int]]  # by file, how often each line ran
_LOT = 50
_TRACED_SECONDS = 1.0  # a long judge has run its lines by then


@dataclass(frozen=True)
class Profile:
    sources: str
    seconds: float  # while traced, which takes about twice as long
    lines: Lines


@contextmanager
def traced() -> Iterator[Lines]:
    lines, prefix = Lines(Counter), str(CORE)

    def on_line(frame: FrameType, event: str, _: object) -> Any:
        lines[frame.f_code.co_filename][frame.f_lineno] += 1
        return on_line

    sys.settrace(lambda frame, *_: on_line if frame.f_code.co_filename.startswith(prefix) else None)
    try:
        yield lines
    finally:
        sys.settrace(None)


def survey(judges: list[Judge], profiles: dict[str, Profile], jobs: int) -> None:
    """Bring `profiles` up to date."""
    known = {(name, profile.sources) for name, profile in profiles.items()}
    stale = [judge for judge in judges if (judge.name, digest(*judge.sources)) not in known]
    # A test has a process to itself, or it would not run what another has left in a cache.
    tests, checks = [[x] for x in stale if x.is_test], [x for x in stale if not x.is_test]
    lots = tests + [checks[n : n + _LOT] for n in range(0, len(checks), _LOT)]
    for lot, found in in_forks(lambda lot: dict(map(_profile, lot)), lots, jobs):
        if found is None:
            sys.exit(f"mutate: {lot[0].name}, or a judge after it, was killed with no mutant.")
        profiles |= found


def _profile(judge: Judge) -> tuple[str, Profile]:
    began = time.process_time()
    try:
        with traced() as lines:
            signal.signal(signal.SIGVTALRM, lambda *_: sys.settrace(None))
            signal.setitimer(signal.ITIMER_VIRTUAL, _TRACED_SECONDS)
            judge.run()
    except BaseException as error:
        error.add_note(f"{judge.name} fails with no mutant.")
        raise
    return judge.name, Profile(digest(*judge.sources), time.process_time() - began, lines)
