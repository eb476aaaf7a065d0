"""One mutant before its judges."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import chain
from typing import Literal

from mutate import loading
from mutate.forks import OutOfTime, cpu_limit
from mutate.judges import Judge
from mutate.mutants import Mutant, digest
from mutate.survey import Lines, Profile, panel

Fate = Literal["import", "test", "checker", "limit", "survived"]
_SPARE_SECONDS = 1.0


@dataclass(frozen=True)
class Verdict:
    fate: Fate
    module: str  # the digest of the file that was changed
    judge: str = ""
    change: str = ""  # a survivor's


@dataclass(frozen=True)
class Court:
    judges: dict[str, Judge]
    profiles: dict[str, Profile]
    imported: Lines  # those that run as the judges are imported
    earlier: dict[str, Verdict]
    effort: float

    def try_(self, mutant: Mutant) -> Verdict:
        """It leaves the mutant in place, so it is for a forked process."""
        source, module = mutant.source(), digest(mutant.path)
        code, ran = loading.compiled(mutant.path, source), self.imported[str(mutant.path)]
        at_import = not mutant.in_function or any(ran[line] for line in mutant.statement)
        judges, judge = self._judges(mutant, at_import), None
        if not at_import:
            loading.swap_functions(mutant.path, code)
        try:
            if at_import:
                with cpu_limit(_SPARE_SECONDS):
                    loading.import_again(mutant.path, code)
            for judge in judges:
                with cpu_limit(_SPARE_SECONDS + 3 * self.profiles[judge.name].seconds):
                    judge.run()
        except (OutOfTime, MemoryError):
            return Verdict("limit", module, judge.name if judge else "")
        except BaseException:
            if judge is None:
                return Verdict("import", module)
            return Verdict("test" if judge.is_test else "checker", module, judge.name)
        return Verdict("survived", module, change=_change(loading.source_of(mutant.path), source))

    def _judges(self, mutant: Mutant, at_import: bool) -> Iterable[Judge]:
        """The one that killed it last time comes first."""
        last = self.earlier.get(mutant.name)
        first = [self.judges[last.judge]] if last and last.judge in self.judges else []
        judges = list(self.judges.values())
        return chain(first, panel(mutant, judges, self.profiles, self.effort, all=at_import))


def _change(before: str, after: str) -> str:
    old, new = before.splitlines(), after.splitlines()
    edits = (edit for edit in SequenceMatcher(None, old, new).get_opcodes() if edit[0] != "equal")
    _, start, _, first, last = next(edits)
    return " ".join(" ".join(new[first:last]).split()) or f"(no {old[start].strip()})"
