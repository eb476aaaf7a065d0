"""A new virtual environment that costs next to nothing."""

import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import PathDistribution, distribution
from pathlib import Path
from zipfile import Path as ZipPath

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

OFFLINE = ("--no-index", "--no-cache-dir", "--disable-pip-version-check", "--quiet")


def build_wheel(source, directory):
    pip = [sys.executable, "-m", "pip", "wheel", *OFFLINE, "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--wheel-dir", directory, source], check=True)
    (wheel,) = directory.glob("django_celery_sagas-*-py3-none-any.whl")
    return wheel


def metadata_of(wheel):
    (folder,) = (each for each in ZipPath(wheel).iterdir() if each.name.endswith(".dist-info"))
    return PathDistribution(folder)


def create_environment(directory, wheel, *, extras, also):
    """It has links to this environment's copies of what the wheel requires, and nothing else.

    So pip can install the wheel with no network, and an undeclared import fails.
    """
    venv.create(directory, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": directory}))
    for name in _closure([*_wanted(metadata_of(wheel), extras), *map(Requirement, also)]):
        found = distribution(name)
        for top in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
            (packages / top).symlink_to(found.locate_file(top))
    python, options = directory / "bin/python", " ".join([*OFFLINE, "--no-compile"])
    for name, command in {
        "pip": f'"{sys.executable}" -m pip --python "{python}" "$@" {options}',
        "django-admin": f'"{python}" -m django "$@"',
    }.items():
        (directory / "bin" / name).write_text(f"#!/bin/sh\nexec {command}\n")
        (directory / "bin" / name).chmod(0o755)
    return packages


def _closure(requirements):
    seen = set()
    while requirements:
        requirement = requirements.pop()
        name, extras = canonicalize_name(requirement.name), frozenset(requirement.extras)
        if (name, extras) not in seen:
            seen.add((name, extras))
            requirements += _wanted(distribution(name), extras)
    return {name for name, _ in seen}


def _wanted(package, extras):
    return [
        each
        for each in map(Requirement, package.requires or ())
        if not each.marker or any(each.marker.evaluate({"extra": e}) for e in ("", *extras))
    ]
