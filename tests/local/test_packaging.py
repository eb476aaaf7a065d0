import re
import tomllib
import zipfile

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.adoption.installing import build_wheel, metadata_of
from tests.support import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
GROUPS = PROJECT["dependency-groups"]
RUNTIME = PROJECT["project"]["dependencies"] + [
    each for extra in PROJECT["project"]["optional-dependencies"].values() for each in extra
]


def packed_in(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name for name in archive.namelist() if ".dist-info/" not in name}


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="This is not a git checkout.")
def test_a_wheel_is_built_from_a_git_url(tmp_path):
    (given,) = re.findall(r'`"(.* @ git\+.*)"`', (ROOT / "docs/quickstart.md").read_text())

    wheel = build_wheel(given.replace("/path/to/django-celery-sagas", str(ROOT)), tmp_path)

    assert {"orchestrator/py.typed", "orchestrator/static/orchestrator/saga.css"} < packed_in(wheel)


def test_the_wheel_holds_all_of_the_engine_and_nothing_else(tmp_path):
    wheel = build_wheel(ROOT, tmp_path)

    assert metadata_of(wheel).read_text("licenses/LICENSE").startswith("MIT License")
    assert packed_in(wheel) == {
        path.relative_to(ROOT).as_posix()
        for pattern in ("*.py", "*.html", "*.css", "*.js", "*.json", "*.yml")
        for path in (ROOT / "orchestrator").rglob(pattern)
    } | {"orchestrator/py.typed"}


@pytest.mark.parametrize(
    ("file", "declared"),
    [
        ("requirements.txt", RUNTIME + GROUPS["shop"] + GROUPS["dev"]),
        ("benchmarks/requirements.txt", GROUPS["bench"]),
        ("mutate/requirements.txt", GROUPS["mutate"]),
        ("docs/requirements.txt", GROUPS["docs"]),
    ],
)
def test_the_pins_satisfy_what_is_declared(file, declared):
    lines = (line.partition("#")[0].strip() for line in (ROOT / file).read_text().splitlines())
    pins = {
        pin.name: str(pin.specifier).removeprefix("==")
        for pin in map(Requirement, filter(None, lines))
    }

    for requirement in map(Requirement, declared):
        assert pins[canonicalize_name(requirement.name)] in requirement.specifier
