import json
import subprocess
import sys
from importlib.util import find_spec

import pytest

from benchmarks.check import COMPENSATED, COMPLETED, TrialFailed, check_effects
from benchmarks.report import summarize
from tests.support import subprocess_env

NEEDS_DBOS = pytest.mark.skipif(not find_spec("dbos"), reason="./run bench installs DBOS")


def bench(*arguments):
    argv = [sys.executable, "-m", "benchmarks", *arguments]
    return subprocess.run(argv, env=subprocess_env(), capture_output=True, text=True)


@pytest.mark.parametrize(
    "name", ["floor", "chain", pytest.param("dbos-queue", marks=NEEDS_DBOS), "engine-step-queues"]
)
def test_a_short_run_passes_its_own_check(name):
    result = bench("--only", name, "--sagas", "10", "--repeats", "1", "--json")

    assert result.returncode == 0, result.stderr
    figures = json.loads(result.stdout)["systems"][name]
    assert figures["sagas_per_second"] > 0
    assert figures["p50_ms"] > 0


@pytest.mark.parametrize(
    "names",
    [
        [],
        ["reserve", "charge", "refund"],
        ["reserve", "charge", "charge", "refund", "release"],
        ["reserve", "charge", "release", "refund"],
    ],
)
def test_a_lost_doubled_or_reordered_effect_fails_the_trial(names):
    effects = [(0, name) for name in COMPLETED] + [(1, name) for name in names]

    with pytest.raises(TrialFailed, match="Saga 1 had"):
        check_effects(effects, {0: COMPLETED, 1: COMPENSATED})


@NEEDS_DBOS
def test_ratios_compare_medians_with_each_peers_fastest_variant():
    rates = {
        "dbos-direct": [100, 100, 900],
        "dbos-threads": [200, 200, 200],
        "engine-one-queue": [10, 400, 410],
    }
    results = {
        name: [{"sagas_per_second": rate, "p50_ms": 1} for rate in runs]
        for name, runs in rates.items()
    }

    report = summarize(results, sagas=10)

    assert report.ratios == {"engine-one-queue": {"dbos-threads": 2}}


@pytest.mark.parametrize("option", ["--only=dbso", "--sagas=0", "--repeats=many"])
def test_a_bad_option_is_named(option):
    result = bench(option)

    assert result.returncode == 2
    assert f"argument {option.partition('=')[0]}:" in result.stderr
