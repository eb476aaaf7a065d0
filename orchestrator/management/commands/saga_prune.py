import math
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from orchestrator.management.reporting import plain_errors, summary
from orchestrator.sweeps.pruning import prune


class Command(BaseCommand):
    help = "Remove the idempotency records and sagas that are past their retention."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--dry-run", action="store_true", help="Count, and remove nothing.")

    @plain_errors()
    def handle(self, *args: Any, dry_run: bool, **options: Any) -> None:
        found = prune(dry_run=dry_run, seconds=math.inf)
        unreachable = found.pop("unreachable_databases", 0)
        self.stdout.write(summary(found, verb="Would remove" if dry_run else "Removed"))
        if unreachable:
            raise CommandError(f"{unreachable} of the databases could not be reached.")
