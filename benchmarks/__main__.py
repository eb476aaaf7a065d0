import argparse
import json
import sys
from dataclasses import asdict

from benchmarks.check import TrialFailed
from benchmarks.contenders import CONTENDERS
from benchmarks.report import show, summarize
from benchmarks.runner import run_admin, run_scale, run_trials
from orchestrator.local import ServiceError

SAGAS, STORED_SAGAS, FEWEST_STORED = 2000, 1_000_000, 100
TARGET_MS = 300


def count(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return number


def names(text: str) -> list[str]:
    chosen = []
    for word in text.split(","):
        family = [name for name, contender in CONTENDERS.items() if contender.family == word]
        if word not in CONTENDERS and not family:
            raise argparse.ArgumentTypeError(f"{word!r} is not one of {', '.join(CONTENDERS)}")
        chosen += family or [word]
    return chosen


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="./run bench",
        description="Measure sagas of three inserts each; every tenth is refused and undoes two.",
    )
    parser.add_argument(
        "--sagas", type=count, help=f"per run (default: {SAGAS}; with --admin, {STORED_SAGAS})"
    )
    parser.add_argument(
        "--repeats", type=count, default=3, help="runs per system (default: %(default)s)"
    )
    parser.add_argument(
        "--only",
        type=names,
        action="extend",
        metavar="NAME,...",
        help=f"any of {', '.join(CONTENDERS)}; dbos or engine means all its variants",
    )
    parser.add_argument("--json", action="store_true", help="print one line of JSON, not a table")
    other = parser.add_mutually_exclusive_group()
    other.add_argument(
        "--scale", action="store_true", help="instead, time each feature at two sizes"
    )
    other.add_argument(
        "--admin", action="store_true", help="instead, time the admin with many sagas stored"
    )
    options = parser.parse_args()
    options.sagas = options.sagas or (STORED_SAGAS if options.admin else SAGAS)
    if options.admin and options.sagas < FEWEST_STORED:
        parser.error(f"argument --sagas: must be at least {FEWEST_STORED} with --admin")
    try:
        (admin if options.admin else scale if options.scale else compare)(options)
    except (ServiceError, TrialFailed) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


def admin(options: argparse.Namespace) -> None:
    print(f"Storing {options.sagas:,} sagas. A million take some minutes.", file=sys.stderr)
    figures = run_admin(options.sagas)
    if options.json:
        print(json.dumps({"sagas": options.sagas, "target_ms": TARGET_MS, "median_ms": figures}))
        return
    print(f"{'median ms':>9}  {f'< {TARGET_MS}':5}  with {options.sagas:,} sagas stored")
    for name, ms in figures.items():
        print(f"{ms:9.0f}  {'yes' if ms < TARGET_MS else 'NO':5}  {name}")
    met = sum(ms < TARGET_MS for ms in figures.values())
    print(f"\n{met} of {len(figures)} take under {TARGET_MS} ms.")


def scale(options: argparse.Namespace) -> None:
    figures = run_scale(max(options.sagas // 2, 5))
    lines = (f"{value:8.2f}  {name}" for name, value in figures.items())
    print(json.dumps(figures) if options.json else "\n".join(lines))


def compare(options: argparse.Namespace) -> None:
    chosen = [name for name in CONTENDERS if name in (options.only or CONTENDERS)]
    results = run_trials(chosen, sagas=options.sagas, repeats=options.repeats)
    report = summarize(results, sagas=options.sagas)
    if options.json:
        print(json.dumps(asdict(report)))
    else:
        show(report)


if __name__ == "__main__":
    main()
