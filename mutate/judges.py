"""What can notice a mutant: the core's tests, and small searches and walks of the checker."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from itertools import product
from pathlib import Path
from typing import Any, NoReturn

from mutate.loading import CORE, ROOT, load

_WALKS = 800
_CORE = tuple(sorted(CORE.rglob("*.py")))
_CHECKER = (*_CORE, *sorted((ROOT / "prove").rglob("*.py")))
_TESTS = sorted((ROOT / "tests" / "core").glob("*.py"))
_HELPERS = tuple(path for path in _TESTS if not path.name.startswith("test_"))


@dataclass(frozen=True)
class Judge:
    """`run` raises if it objects. It looks its code up by name, since that may be imported anew."""

    name: str
    is_test: bool
    sources: tuple[Path, ...]
    run: Callable[[], object]


def core_tests() -> list[Judge]:
    for path in _CORE:
        load(path)
    return list(_tests())


def _tests() -> Iterator[Judge]:
    # The guarantees' tests are the checker's searches, in lots too large to run for each mutant.
    for path in (x for x in _TESTS if x not in _HELPERS and x.name != "test_guarantees.py"):
        for name, test in vars(load(path)).items():
            for case in range(len(_cases(test)) if name.startswith("test_") else 0):
                run = partial(_run_test, path, name, case)
                yield Judge(f"{path.name}::{name}[{case}]", True, (*_CORE, *_HELPERS, path), run)


def _cases(test: Any) -> list[dict[str, Any]]:
    """The arguments from `parametrize`. Starting pytest would cost more than most tests do."""
    axes = []
    for mark in getattr(test, "pytestmark", ()):
        if mark.name == "parametrize":
            names, rows = mark.args
            single = isinstance(names, str)
            axes.append([{names: x} if single else dict(zip(names, x, strict=True)) for x in rows])
    return [{k: v for part in parts for k, v in part.items()} for parts in product(*axes)]


def _run_test(path: Path, name: str, case: int) -> None:
    test = getattr(load(path), name)
    test(**_cases(test)[case])


def checks() -> Iterator[Judge]:
    from prove.alphabet import basic, core, full
    from prove.plans import plans, remedies, with_one_option
    from prove.specs import Scope

    brief = Scope(1, rare=False, overlap=False, audit=True)
    narrow = Scope(rare=False, overlap=False)
    for scope, specs in [
        (Scope(1, audit=True), plans(full)),
        (narrow, plans(full)),
        (brief, with_one_option(plans(full))),
        (brief, plans(core, core)),
        (narrow, plans(basic, basic) + remedies(core, core)),
        (brief, with_one_option(plans(core, basic, chains=True))[::5]),
        (brief, with_one_option(remedies(core, basic))[::3]),
    ]:
        for spec in specs:
            yield _check(f"{spec}: {scope}", "prove.search", "search", spec, scope)
    for seed in range(_WALKS):
        yield _check(f"walk {seed}", "prove.walk", "walk", seed)
    yield _check("flows", "prove.adapter.flows", "search_flows")


def _check(name: str, module: str, function: str, *arguments: object) -> Judge:
    def run() -> None:
        import_module("prove.search").Result.note = _stop_at_once
        getattr(import_module(module), function)(*arguments)

    import_module(module)
    return Judge(name, False, _CHECKER, run)


def _stop_at_once(result: object, spec: object, violation: Exception, trail: object) -> NoReturn:
    raise violation
