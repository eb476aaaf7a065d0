import argparse
import json
import sys
from dataclasses import asdict

from benchmarks.recovery.figures import SAMPLES, measure, table
from orchestrator.local import ServiceError


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.recovery",
        description="Time the recovery from lost messages and killed workers.",
    )
    parser.add_argument(
        "--samples", type=int, default=SAMPLES, help="for each figure (default: %(default)s)"
    )
    parser.add_argument("--json", action="store_true", help="print one line of JSON, not a table")
    options = parser.parse_args()
    if options.samples < 1:
        parser.error("argument --samples: must be at least 1")
    try:
        figures = measure(options.samples)
    except ServiceError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
    print(json.dumps([*map(asdict, figures)]) if options.json else table(figures))


if __name__ == "__main__":
    main()
