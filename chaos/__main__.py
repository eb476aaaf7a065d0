import shutil
import signal
import sys
import tempfile
from pathlib import Path

from chaos.options import Options, parse_options
from chaos.result import Result
from chaos.rig import hosts
from chaos.rig.shop import install_programs, running_shop
from chaos.trial import Trial
from orchestrator.local import ServiceError

FAILED, INTERRUPTED = 1, 130
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def main() -> int:
    options = parse_options()
    try:
        install_programs(options)
        if options.hosts:
            hosts.isolate()
        result = _run(options)
    except KeyboardInterrupt:
        print("\nInterrupted. Everything that the run started has stopped.", file=sys.stderr)
        return INTERRUPTED
    except ServiceError as error:
        print(error, file=sys.stderr)
        return FAILED
    print(*result.lines(as_json=options.json), sep="\n")
    return 0 if result.passed else FAILED


def _run(options: Options) -> Result:
    logs, keep = Path(tempfile.mkdtemp(prefix="sagas-chaos-")), True
    try:
        print(f"Starting the servers and the shop in {logs}", file=sys.stderr)
        with running_shop(options, logs) as shop:
            result = Trial(shop, options).run()
        (logs / "findings.txt").write_text("".join(f"{each}\n" for each in result.findings))
        keep = not result.passed
        return result
    except KeyboardInterrupt:
        keep = False
        raise
    except RuntimeError as error:
        # Python 3.11 wraps an interrupt that strikes while a class is being made.
        if not isinstance(error.__cause__, KeyboardInterrupt):
            raise
        keep = False
        raise error.__cause__ from None
    finally:
        if keep or options.keep_logs:
            print(f"The logs are in {logs}", file=sys.stderr)
        else:
            shutil.rmtree(logs)


def _interrupt(*_: object) -> None:
    # A second Ctrl-C must not cut the clearing up short. Children would inherit SIG_IGN.
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: None)
    raise KeyboardInterrupt


if __name__ == "__main__":
    for number in STOP_SIGNALS:
        # Under nohup, a hang-up stays ignored.
        if number != signal.SIGHUP or signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _interrupt)
    sys.exit(main())
