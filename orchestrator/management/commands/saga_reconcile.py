import time
from argparse import ArgumentParser
from contextlib import suppress
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from orchestrator.management.reporting import plain_errors, summary
from orchestrator.sweeps import schedule


class Command(BaseCommand):
    help = (
        "Get stuck sagas moving: lost messages, dead workers, missed deadlines, expired or stray "
        "locks, and orphaned pending marks. Safe to run at any time, beside beat."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--dry-run", action="store_true", help="Report, and change nothing.")
        parser.add_argument("--loop", action="store_true", help="Repeat until interrupted.")

    @plain_errors()
    def handle(self, *args: Any, dry_run: bool, loop: bool, **options: Any) -> None:
        if not loop:
            found = schedule.reconcile(dry_run=dry_run)
            self.stdout.write(summary(found, verb="Found"))
            if faults := [name.replace("_", " ") for name in schedule.FAULTS if found[name]]:
                raise CommandError(f"The pass was not complete: {', '.join(faults)}.")
            return
        with suppress(KeyboardInterrupt):
            for found in schedule.reconcile_forever(dry_run=dry_run):
                if found.total():
                    self.stdout.write(f"{time.strftime('%X')} {summary(found, verb='Found')}")
                    self.stdout.flush()
