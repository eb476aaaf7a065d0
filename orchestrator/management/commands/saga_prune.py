import math
from argparse import ArgumentParser, Namespace

from orchestrator.management.base import SagaCommand, add_dry_run
from orchestrator.management.reporting import Exit, failure, summary
from orchestrator.sweeps.pruning import prune


class Command(SagaCommand):
    help = "Remove the idempotency records and sagas that are past their retention."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_dry_run(parser)

    def run(self, options: Namespace) -> None:
        found = prune(dry_run=options.dry_run, seconds=math.inf)
        unreachable = found.pop("unreachable_databases", 0)
        self.out.result(
            {"removed": dict(+found), "dry_run": options.dry_run},
            summary(found, verb="Would remove" if options.dry_run else "Removed"),
        )
        if unreachable:
            raise failure(Exit.UNAVAILABLE, f"{unreachable} of the databases could not be reached.")
