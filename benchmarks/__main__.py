import argparse
import json
import sys
from dataclasses import asdict

from benchmarks.check import TrialFailed
from benchmarks.contenders import CONTENDERS
from benchmarks.report import show, summarize
from benchmarks.runner import run_trials
from orchestrator.local import ServiceError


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
    parser.add_argument("--sagas", type=count, default=2000, help="per run (default: %(default)s)")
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
    options = parser.parse_args()

    chosen = [name for name in CONTENDERS if name in (options.only or CONTENDERS)]
    try:
        results = run_trials(chosen, sagas=options.sagas, repeats=options.repeats)
    except (ServiceError, TrialFailed) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
    report = summarize(results, sagas=options.sagas)
    if options.json:
        print(json.dumps(asdict(report)))
    else:
        show(report)


if __name__ == "__main__":
    main()
