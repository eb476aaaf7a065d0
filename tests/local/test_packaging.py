import subprocess
import sys
import tomllib
import zipfile

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
GROUPS = PROJECT["dependency-groups"]
RUNTIME = PROJECT["project"]["dependencies"] + [
    each for extra in PROJECT["project"]["optional-dependencies"].values() for each in extra
]


def test_the_wheel_holds_all_of_the_engine_and_nothing_else(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target=wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)

    (wheel,) = tmp_path.glob("django_celery_sagas-*-py3-none-any.whl")
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert packed == {
        path.relative_to(ROOT).as_posix()
        for pattern in ("*.py", "*.html", "*.css", "*.js", "*.json", "*.yml")
        for path in (ROOT / "orchestrator").rglob(pattern)
    } | {"orchestrator/py.typed"}


@pytest.mark.parametrize(
    ("file", "declared"),
    [
        ("requirements.txt", RUNTIME + GROUPS["shop"] + GROUPS["dev"]),
        ("benchmarks/requirements.txt", GROUPS["bench"]),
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
