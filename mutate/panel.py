"""Which judges a mutant meets, and in what order."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from mutate.judges import Judge
from mutate.mutants import Mutant
from mutate.survey import Profile

_SLOW_TEST = 0.5


@dataclass(frozen=True)
class Panel:
    judges: dict[str, Judge]
    profiles: dict[str, Profile]
    effort: float

    def of(self, mutant: Mutant, killer: str, *, at_import: bool) -> Iterator[Judge]:
        """Its last killer, the tests that run its line, and as many checks as the effort allows."""
        if killer in self.judges:
            yield self.judges[killer]
        tests = self._reaching(mutant, at_import, tests=True)
        yield from (self.judges[name] for name in sorted(tests, key=self._seconds))
        left = self.effort
        for name in self._best_first(mutant, self._reaching(mutant, at_import, tests=False)):
            if left <= 0:
                return
            left -= self._seconds(name)
            yield self.judges[name]

    def _seconds(self, name: str) -> float:
        return self.profiles[name].seconds / 2  # without tracing

    def _lines(self, name: str, mutant: Mutant) -> Counter[int]:
        return self.profiles[name].lines.get(str(mutant.path)) or Counter()

    def _reaching(self, mutant: Mutant, at_import: bool, *, tests: bool) -> dict[str, int]:
        """How often each runs it. What an import makes may matter to one that runs no line here."""
        found = {}
        for name in (name for name, judge in self.judges.items() if judge.is_test == tests):
            lines = self._lines(name, mutant)
            hits = lines.total() if at_import else sum(lines[n] for n in mutant.statement)
            if hits or (at_import and self._seconds(name) < _SLOW_TEST):
                found[name] = hits
        return found

    def _best_first(self, mutant: Mutant, hits: dict[str, int]) -> list[str]:
        """In turns: those that run most of its file, and those that run it most for their cost."""
        broad = sorted(hits, key=lambda x: (-len(self._lines(x, mutant)), self._seconds(x)))
        dense = sorted(hits, key=lambda x: -hits[x] / (self._seconds(x) + 0.01))
        return list(dict.fromkeys(chain.from_iterable(zip(broad, dense, strict=True))))
