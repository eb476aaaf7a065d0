"""./run mutate"""

import os
import pickle
import sys
import time
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mutate import loading
from mutate.forks import in_forks
from mutate.judges import checks, core_tests
from mutate.mutants import Mutant, digest, mutants_of
from mutate.panel import Panel
from mutate.survey import survey, traced
from mutate.trial import Court, Verdict

_CACHE = loading.ROOT / ".mutate_cache"
_FATES = {
    "import": "could not be imported",
    "test": "were killed by a test",
    "checker": "were killed by the checker",
    "limit": "ran out of time or memory",
    "survived": "survived",
}


def arguments() -> Namespace:
    parser = ArgumentParser(
        prog="./run mutate", description="Count the small changes to the core that go unnoticed."
    )
    add = parser.add_argument
    add("files", nargs="*", metavar="FILE", help="only these, such as holds.py or events/saga.py")
    add("--again", action="store_true", help="also judge those that an earlier run has killed")
    add(
        "--effort",
        type=float,
        default=0.5,
        metavar="SECONDS",
        help="the checker's time for each mutant; 0 for the tests alone (default: %(default)s)",
    )
    add("--jobs", type=int, default=os.cpu_count(), help="how many processes")
    options = parser.parse_args()
    if options.jobs < 1 or not options.effort >= 0:
        parser.error("--jobs is a whole number from 1, and --effort a number from 0.")
    options.paths = [loading.CORE / x for x in options.files] or sorted(loading.CORE.rglob("*.py"))
    for path in set(options.paths).difference(loading.CORE.rglob("*.py")):
        parser.error(f"{path} is no module of the core.")
    return options


@contextmanager
def cached(name: str) -> Iterator[dict[str, Any]]:
    """It is saved after Ctrl-C too."""
    path = _CACHE / name
    entries = pickle.loads(path.read_bytes()) if path.exists() else {}
    try:
        yield entries
    finally:
        _CACHE.mkdir(exist_ok=True)
        (draft := path.with_suffix(f".{os.getpid()}")).write_bytes(pickle.dumps(entries))
        draft.replace(path)


def is_dead(mutant: Mutant, court: Court) -> bool:
    """Whether an earlier run killed it in the same file, and not by a test that has gone."""
    verdict = court.earlier.get(mutant.name)
    if verdict is None or verdict.fate == "survived" or verdict.module != digest(mutant.path):
        return False
    return verdict.fate != "test" or verdict.judge in court.panel.judges


def report(mutants: list[Mutant], verdicts: dict[str, Verdict]) -> None:
    for mutant in mutants:
        if (verdict := verdicts[mutant.name]).fate == "survived":
            place = f"{mutant.path.relative_to(loading.CORE)}:{mutant.line}"
            print(f"{place}: {mutant.operator.rpartition('Operator_')[2]}: {verdict.change}")
    fates = Counter[str](verdicts[mutant.name].fate for mutant in mutants)
    print(f"\n{len(mutants):>6,} mutants")
    for fate, words in _FATES.items():
        print(f"{fates[fate]:>6,} {words}")
    if imported := len(mutants) - fates["import"]:
        print(
            f"{1 - fates['survived'] / len(mutants):.1%} were killed, "
            f"or {1 - fates['survived'] / imported:.1%} of those that could be imported."
        )
    judged = [verdicts[mutant.name].fate for mutant in mutants if not mutant.is_synonym]
    if distinct := len(judged) - judged.count("import"):
        print(
            f"{1 - judged.count('survived') / distinct:.1%} were killed of the {distinct:,} that "
            "could be imported and do more than swap `is` and `==` on an enum's member."
        )


def main() -> None:
    options, began = arguments(), time.monotonic()
    loading.install()
    with traced() as imported:
        judges = core_tests()
    judges += checks() if options.effort else ()
    mutants = [mutant for path in options.paths for mutant in mutants_of(path)]
    loading.prepare_to_fork()
    with cached("profiles") as profiles:
        survey(judges, profiles, options.jobs)
    with cached("verdicts") as verdicts:
        panel = Panel({judge.name: judge for judge in judges}, profiles, options.effort)
        court = Court(panel, imported, verdicts)
        due = [mutant for mutant in mutants if options.again or not is_dead(mutant, court)]
        for done, (mutant, verdict) in enumerate(in_forks(court.try_, due, options.jobs)):
            verdicts[mutant.name] = verdict or Verdict("limit", digest(mutant.path))
            if not done % 250:
                seconds = time.monotonic() - began
                print(f"{done:,} of {len(due):,} judged at {seconds:.0f} s", file=sys.stderr)
    report(mutants, verdicts)
    print(f"It took {time.monotonic() - began:.0f} s, and {sum(os.times()[:4]):.0f} s of CPU.")


if __name__ == "__main__":
    main()
