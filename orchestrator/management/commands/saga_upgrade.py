import traceback
from argparse import ArgumentParser, Namespace

from orchestrator.api.operations import spelling
from orchestrator.api.operations.selecting import definition
from orchestrator.api.operations.versions import survey
from orchestrator.api.run import Run
from orchestrator.core.values import Status
from orchestrator.errors import InvalidInput, SagaError, WrongStatus
from orchestrator.management import arguments
from orchestrator.management.base import ChangeCommand
from orchestrator.management.reporting import Exit, failure
from orchestrator.observability.wording import counted
from orchestrator.store import db


class Command(ChangeCommand):
    help = "Move waiting sagas to a newer version, through the Upgrade(...) that it lists."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", help="The saga's name.")
        parser.add_argument("--key", type=arguments.text, help="Move the saga with this key.")
        parser.add_argument(
            "--from",
            dest="source",
            type=arguments.whole(1),
            metavar="N",
            help="Move all on this version or, with --key, only if it is on it.",
        )

    def run(self, options: Namespace) -> None:
        saga, key = definition(options.name).saga, options.key
        if key is None and options.source is None:
            raise InvalidInput("Name the sagas to move, with --from, --key or both.")
        spelling.check_sagas(name=options.name, version=options.source)
        runs = saga.runs(Status.WAITING) if key is None else [saga.get(key)]
        moved = refused = 0
        for run in self.out.progress(runs, "Saga", lambda: saga.counts()[Status.WAITING]):
            if options.source not in (None, run.version):
                if key is not None:
                    raise WrongStatus(f"{run.name} {key!r} is on v{run.version}.")
            elif self._move(run, options.dry_run):
                moved += 1
            else:
                refused += 1
        self.out.say(f"{'Would move' if options.dry_run else 'Moved'} {counted(moved, 'saga')}.")
        if key is None and not options.dry_run:
            self._report_rest(options.name, options.source)
        if refused:
            raise failure(Exit.PROBLEM, f"{counted(refused, 'saga')} cannot be moved.")

    def _move(self, run: Run, dry_run: bool) -> bool:
        record = {"key": run.key, "name": run.name, "id": run.id, "dry_run": dry_run}
        try:
            version = run.upgrade(self.reason, actor=self.actor, dry_run=dry_run)
        except db.OUTAGES:
            raise
        except Exception as error:  # the mapping is the project's own code
            why = _explained(error)
            self.out.warn(f"{run.key}: {why}")
            self.out.record({**record, "applies": False, "error": why})
            return False
        self.out.record({**record, "applies": True, "version": version})
        return True

    def _report_rest(self, name: str, version: int) -> None:
        uses = (use for use in survey() if (use.name, use.version) == (name, version))
        if left := sum(use.unfinished for use in uses):
            self.out.say(f"{counted(left, 'unfinished saga')} will stay on v{version}.")


def _explained(error: Exception) -> str:
    """A mapping runs outside any attempt, so nothing has masked the secrets in its error's text."""
    if isinstance(error, SagaError):
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} in {frame.name} ({frame.filename}:{frame.lineno})"
