import argparse
import json
import sys
from dataclasses import asdict
from importlib.util import find_spec

from benchmarks import chart, isolation, machine, tables
from benchmarks.check import TrialFailed, Unavailable
from benchmarks.contenders import CONTENDERS, Family
from benchmarks.options import parse
from benchmarks.peers.journal import program
from benchmarks.recovery import figures as recoveries
from benchmarks.report import Report, judge, summarize
from benchmarks.runner import Sizes, runner
from orchestrator.local import ServiceError, programs

TARGET_MS = 300


def main() -> None:
    options = parse()
    try:
        others = (each for each in (admin, scale, recovery) if getattr(options, each.__name__))
        next(others, compare)(options)
    except (ServiceError, TrialFailed) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


def admin(options: argparse.Namespace) -> None:
    print(f"Storing {options.sagas:,} sagas. A million take some minutes.", file=sys.stderr)
    with runner() as trials:
        figures = trials.single("admin", "benchmarks.admin.settings", options.sagas)
    if options.json:
        print(json.dumps({"sagas": options.sagas, "target_ms": TARGET_MS, "median_ms": figures}))
        return
    print(f"{'median ms':>9}  {f'< {TARGET_MS}':5}  with {options.sagas:,} sagas stored")
    for name, ms in figures.items():
        print(f"{ms:9.0f}  {'yes' if ms < TARGET_MS else 'NO':5}  {name}")
    met = sum(ms < TARGET_MS for ms in figures.values())
    print(f"\n{met} of {len(figures)} take under {TARGET_MS} ms.")


def scale(options: argparse.Namespace) -> None:
    with runner() as trials:
        figures = trials.single("scale", "benchmarks.scale.settings", max(options.sagas // 2, 5))
    lines = (f"{value:8.2f}  {name}" for name, value in figures.items())
    print(json.dumps(figures) if options.json else "\n".join(lines))


def recovery(options: argparse.Namespace) -> None:
    found = recoveries.measure()
    print(json.dumps([*map(asdict, found)]) if options.json else recoveries.table(found))


def compare(options: argparse.Namespace) -> None:
    families = {CONTENDERS[name].setup.family for name in options.contenders}
    left_out: dict[str, str] = {}
    for family in sorted(families):
        try:
            _prepare(family)
        except Unavailable as reason:
            print(f"{family} is left out: {reason}.", file=sys.stderr)
            left_out[family] = str(reason)
            families.remove(family)
    if not families:
        sys.exit("Nothing is left to measure.")
    names = [name for name in options.contenders if CONTENDERS[name].setup.family in families]
    sizes = Sizes(
        sagas=options.sagas,
        repeats=options.repeats,
        stored=options.stored if "engine-stored" in names else 0,
        backlog=options.backlog if "engine-backlog" in names else 0,
    )
    with runner() as trials:
        systems = {name: summarize(runs) for name, runs in trials.compare(names, sizes).items()}
        report = Report(
            machine=machine.describe(trials, families),
            sizes={name: size for name, size in asdict(sizes).items() if size},
            left_out=left_out,
            systems=systems,
            workloads={name: judge(name, systems) for name in options.workloads},
        )
        tables.show(report, sys.stderr if options.json else sys.stdout)
        if options.json:
            print(json.dumps(asdict(report)))
        if options.chart and not chart.CHARTED.isdisjoint(systems):
            options.chart.write_text(chart.draw(report))


def _prepare(family: Family) -> None:
    """For Restate, this starts the whole benchmark again in a network namespace."""
    if family in ("dbos", "restate") and not find_spec(family):
        raise Unavailable("its Python package is not installed")
    if family == "restate" and not isolation.is_isolated():
        isolation.require()
        program.install()
        programs.require(programs.POSTGRES)
        programs.require(programs.REDIS)
        isolation.enter(["-m", "benchmarks", *sys.argv[1:]])


if __name__ == "__main__":
    main()
