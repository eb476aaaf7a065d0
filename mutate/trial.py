"""One mutant before its judges."""

from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

from mutate import loading
from mutate.forks import OutOfTime, cpu_limit
from mutate.mutants import Mutant, digest
from mutate.panel import Panel
from mutate.survey import Lines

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
    panel: Panel
    imported: Lines  # those that run as the judges are imported
    earlier: dict[str, Verdict]

    def try_(self, mutant: Mutant) -> Verdict:
        """It leaves the mutant in place, so it is for a forked process."""
        source, module = mutant.source(), digest(mutant.path)
        code, ran = loading.compiled(mutant.path, source), self.imported[str(mutant.path)]
        at_import = not mutant.in_function or any(ran[line] for line in mutant.statement)
        last, judge = self.earlier.get(mutant.name), None
        if not at_import:
            loading.swap_functions(mutant.path, code)
        try:
            if at_import:
                with cpu_limit(_SPARE_SECONDS):
                    loading.import_again(mutant.path, code)
            for judge in self.panel.of(mutant, last.judge if last else "", at_import=at_import):
                with cpu_limit(_SPARE_SECONDS + 3 * self.panel.profiles[judge.name].seconds):
                    judge.run()
        except (OutOfTime, MemoryError):
            return Verdict("limit", module, judge.name if judge else "")
        except BaseException:
            if judge is None:
                return Verdict("import", module)
            return Verdict("test" if judge.is_test else "checker", module, judge.name)
        return Verdict("survived", module, change=_change(loading.source_of(mutant.path), source))


def _change(before: str, after: str) -> str:
    old, new = before.splitlines(), after.splitlines()
    edits = (edit for edit in SequenceMatcher(None, old, new).get_opcodes() if edit[0] != "equal")
    _, start, _, first, last = next(edits)
    return " ".join(" ".join(new[first:last]).split()) or f"(no {old[start].strip()})"
