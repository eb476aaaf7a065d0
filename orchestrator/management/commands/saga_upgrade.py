from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from orchestrator.api.versions import survey
from orchestrator.authoring import registry
from orchestrator.core.state import Status
from orchestrator.errors import SagaError
from orchestrator.management.reporting import plain_errors
from orchestrator.observability.wording import printable


class Command(BaseCommand):
    help = "Move waiting sagas to a newer version, through the Upgrade(...) that it lists."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", help="The saga's name.")
        which = parser.add_mutually_exclusive_group(required=True)
        which.add_argument("--key", help="Move the saga with this key.")
        which.add_argument("--from", dest="source", type=int, help="Move all on this version.")
        parser.add_argument("--reason", default="", help="Recorded in each saga's history.")
        parser.add_argument("--dry-run", action="store_true", help="Check, and move nothing.")

    @plain_errors()
    def handle(self, *args: Any, name: str, key: str | None, **options: Any) -> None:
        known = {found.plan.name: found.saga for found in registry.definitions()}
        if name not in known:
            raise CommandError(f"No saga is named {name!r}. There are: {', '.join(known)}.")
        try:
            runs = known[name].runs(Status.WAITING) if key is None else [known[name].get(key)]
        except SagaError as error:
            raise CommandError(error) from error
        moved = refused = 0
        for run in (run for run in runs if key is not None or run.version == options["source"]):
            try:
                run.upgrade(options["reason"], dry_run=options["dry_run"])
                moved += 1
            except Exception as error:  # the mapping is the project's own code
                self.stderr.write(printable(f"{run.key}: {error}"))
                refused += 1
        self.stdout.write(f"{'Would move' if options['dry_run'] else 'Moved'} {moved:,} sagas.")
        if key is None and not options["dry_run"]:
            self._report_rest(name, options["source"])
        if refused:
            raise CommandError(f"{refused:,} sagas cannot be moved, and stay as they are.")

    def _report_rest(self, name: str, version: int) -> None:
        uses = (use for use in survey() if (use.name, use.version) == (name, version))
        if left := sum(use.unfinished for use in uses):
            self.stdout.write(f"{left:,} unfinished sagas stay on v{version}.")
