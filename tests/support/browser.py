"""A headless Chromium, driven through Selenium."""

import fcntl
import os

import pytest

from orchestrator.local import programs

CHROMIUM = programs.Package(
    title="Chromium",
    programs=("chromium", "chromedriver"),
    name="chromium-driver",  # which depends on chromium
    on_conda_forge=False,
    has_service=False,
)
FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--window-size=1280,900",
)


def require_chromium():
    # Another process of this run may be installing it.
    with open(__file__) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return programs.require(CHROMIUM)


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    """One browser for the whole run, so its cookies and its page last from test to test."""
    from selenium import webdriver  # most runs never need it

    found = require_chromium()
    directory = tmp_path_factory.mktemp("browser")
    options = webdriver.ChromeOptions()
    options.binary_location = str(found / "chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in (*FLAGS, f"--user-data-dir={directory / 'profile'}"):
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium refuses to start as root otherwise
    # Given the driver's path, Selenium does not run its manager, which downloads programs.
    service = webdriver.ChromeService(
        str(found / "chromedriver"), log_output=str(directory / "chromedriver.log")
    )
    with webdriver.Chrome(options=options, service=service) as driver:
        yield driver
