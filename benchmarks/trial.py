"""Contenders of one set-up, in turn: `trial SAGAS NAME... DIRECTORY`."""

import json
import sys
from contextlib import nullcontext
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

from benchmarks.check import Result
from benchmarks.contenders import CONTENDERS
from benchmarks.harness.site import Site, prepared


def measure(names: list[str], sagas: int, site: Site) -> dict[str, Result]:
    setup = CONTENDERS[names[0]].setup
    module = import_module(f"benchmarks.{setup.module}")
    results = {}
    with getattr(module, setup.deploy)(site) if setup.deploy else nullcontext():
        for name in names:
            print(f"Measuring {name}", flush=True)
            contender = CONTENDERS[name]
            results[name] = getattr(module, contender.measure)(site, contender.size(sagas))
    site.check()
    return results


if __name__ == "__main__":
    sagas, *names, directory = sys.argv[1:]
    with prepared(Path(directory)) as site:
        results = measure(names, int(sagas), site)
    figures = {name: asdict(result) for name, result in results.items()}
    Path(directory, "figures.json").write_text(json.dumps(figures))
