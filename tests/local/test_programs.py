"""Finding and installing, with recording scripts in place of every package manager."""

import os
import sys
from dataclasses import replace

import pytest

from orchestrator.local import ServiceError, programs
from tests.support.browser import CHROMIUM


class Machine:
    def __init__(self, root):
        self.root = root
        self.package = replace(programs.POSTGRES, places=(f"{root}/versions/*/bin",))
        self.calls = root / "calls"

    def add(self, directory, *names, script=""):
        (self.root / directory).mkdir(parents=True, exist_ok=True)
        for name in names:
            program = self.root / directory / name
            program.write_text(f"#!/bin/sh\n{script}\n")
            program.chmod(0o755)
        return self.root / directory

    def add_installers(self, *names, into="versions/17/bin"):
        download = self.add("download", *self.package.programs)
        target = self.root / into
        script = (
            f"echo \"${{0##*/}} $*\" >> '{self.calls}'; echo installing\n"
            f"/bin/mkdir -p '{target}'; /bin/cp '{download}'/* '{target}'"
        )
        self.add("bin", *names, script=script)
        return target


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr(os, "isatty", lambda descriptor: False)
    return Machine(tmp_path)


def test_the_path_comes_first(machine):
    machine.add("versions/17/bin", "postgres", "initdb")
    on_path = machine.add("bin", "postgres", "initdb")

    assert programs.require(machine.package) == on_path


def test_the_newest_whole_installation_comes_next(machine):
    machine.add("bin", "initdb")
    machine.add("versions/9.6/bin", "postgres", "initdb")
    newest = machine.add("versions/16/bin", "postgres", "initdb")
    machine.add("versions/17/bin", "psql")

    assert programs.require(machine.package) == newest


@pytest.mark.parametrize(("user", "first_word"), [(0, "env"), (1000, "sudo")])
def test_apt_leaves_no_system_service(machine, monkeypatch, user, first_word):
    monkeypatch.setattr(os, "geteuid", lambda: user)
    installed = machine.add_installers("apt-get", "env", "sudo", "micromamba")

    assert programs.require(machine.package) == installed
    install, stop, disable = machine.calls.read_text().splitlines()[-3:]
    assert install.startswith(first_word)
    assert install.endswith("install --no-install-recommends postgresql")
    assert stop.endswith("service postgresql stop")
    assert disable.endswith("update-rc.d postgresql disable")


def test_homebrew_is_announced_first_and_standard_output_stays_clean(machine, capfd):
    installed = machine.add_installers("brew")

    assert programs.require(machine.package) == installed
    assert capfd.readouterr() == (
        "",
        "Postgres was not found. Installing it with:\n  brew install postgresql@17\ninstalling\n",
    )


@pytest.mark.parametrize("conda", ["micromamba", "mamba", "conda"])
def test_a_user_without_root_installs_from_conda_forge_once(machine, conda):
    installed = machine.add_installers(
        conda, "apt-get", into="cache/django-celery-sagas/postgresql/bin"
    )
    machine.add("bin", "sudo", script="exit 1")

    assert programs.require(machine.package) == installed
    assert programs.require(machine.package) == installed
    assert machine.calls.read_text() == (
        f"{conda} create --yes --prefix {installed.parent} "
        "--override-channels --channel conda-forge postgresql\n"
    )


def test_a_failed_installation_gives_the_way_out(machine):
    machine.add("bin", "brew", script="exit 1")

    with pytest.raises(ServiceError, match=r"`brew install postgresql@17` failed.*DATABASE_URL"):
        programs.require(machine.package)


def test_a_machine_with_no_package_manager_gives_the_way_out(machine):
    with pytest.raises(ServiceError, match=r"no way to install it.*DATABASE_URL"):
        programs.require(machine.package)


def test_apt_touches_no_service_for_a_package_that_has_none(machine, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    machine.package = replace(CHROMIUM, places=machine.package.places)
    installed = machine.add_installers("apt-get", "env")

    assert programs.require(machine.package) == installed
    assert machine.calls.read_text().endswith("install --no-install-recommends chromium-driver\n")


def test_an_installer_that_lacks_the_package_is_not_tried(machine):
    machine.add_installers("brew", "micromamba")

    with pytest.raises(
        ServiceError, match=r"root or sudo\. .* chromium and chromedriver on PATH\.$"
    ):
        programs.require(CHROMIUM)
    assert not machine.calls.exists()
