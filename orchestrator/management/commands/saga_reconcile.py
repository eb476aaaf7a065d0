import time
from argparse import ArgumentParser, Namespace
from collections import Counter
from contextlib import suppress

from django.utils import timezone

from orchestrator.management.base import SagaCommand, add_dry_run
from orchestrator.management.reporting import Exit, failure, summary
from orchestrator.sweeps import schedule


class Command(SagaCommand):
    help = (
        "Get stuck sagas moving: lost messages, dead workers, missed deadlines, expired or stray "
        "locks, and orphaned pending marks. Safe to run at any time, beside beat."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_dry_run(parser)
        parser.add_argument("--loop", action="store_true", help="Repeat until interrupted.")

    def run(self, options: Namespace) -> None:
        if not options.loop:
            found = schedule.reconcile(dry_run=options.dry_run)
            self._report(found, options)
            if faults := [name.replace("_", " ") for name in schedule.FAULTS if found[name]]:
                code = Exit.PROBLEM if faults == ["errors"] else Exit.UNAVAILABLE
                raise failure(code, f"The pass was not complete: {', '.join(faults)}.")
            return
        with suppress(KeyboardInterrupt):
            for found in schedule.reconcile_forever(dry_run=options.dry_run):
                if found.total():
                    self._report(found, options, prefix=time.strftime("%X "))
                    self.out.flush()

    def _report(self, found: Counter[str], options: Namespace, prefix: str = "") -> None:
        self.out.result(
            {"found": dict(+found), "at": timezone.now(), "dry_run": options.dry_run},
            prefix + summary(found, verb="Found"),
        )
