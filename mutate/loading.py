"""Importing the core without Django, and putting a mutant in its place. No file is written."""

import gc
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

ROOT = Path(__file__).resolve().parent.parent
CORE = ROOT / "orchestrator" / "core"
_PACKAGES = ("orchestrator.core", "prove", "tests.core")
_code: dict[Path, CodeType] = {}
_functions: defaultdict[str, list[FunctionType]] = defaultdict(list)  # by file


@cache
def source_of(path: Path) -> str:
    """Each file is read once, so that editing it does not disturb a run."""
    return path.read_text()


def compiled(path: Path, source: str) -> CodeType:
    with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
        return compile(source, path, "exec", dont_inherit=True)


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str | None) -> CodeType:
        if (path := Path(self.path)) not in _code:
            _code[path] = compiled(path, source_of(path))
        return _code[path]


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name.startswith(_PACKAGES) else None
        if spec and spec.origin:
            spec.loader = _Loader(name, spec.origin)
        return spec


def install() -> None:
    # The package's own __init__ imports Django and Celery, and the core needs neither.
    package = sys.modules["orchestrator"] = ModuleType("orchestrator")
    package.__path__ = [str(CORE.parent)]
    sys.meta_path.insert(0, _Finder())


def load(path: Path) -> ModuleType:
    parts = path.relative_to(ROOT).with_suffix("").parts
    return import_module(".".join(parts).removesuffix(".__init__"))


def prepare_to_fork() -> None:
    for each in gc.get_objects():
        if isinstance(each, FunctionType):
            _functions[each.__code__.co_filename].append(each)
    gc.freeze()


def swap_functions(path: Path, module: CodeType) -> None:
    """The cheap way, for a change to code that no import runs."""
    bodies = {(code.co_qualname, code.co_firstlineno): code for code in _nested(module)}
    for function in _functions[str(path)]:
        function.__code__ = bodies[function.__code__.co_qualname, function.__code__.co_firstlineno]


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant)


def import_again(path: Path, module: CodeType) -> None:
    _code[path] = module
    for name in [name for name in sys.modules if name.startswith(_PACKAGES)]:
        del sys.modules[name]
    load(path)
