import json
from argparse import ArgumentParser
from dataclasses import asdict
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from orchestrator.api.versions import survey
from orchestrator.management.reporting import plain_errors


class Command(BaseCommand):
    help = "Show which saga versions are still needed, and which can be removed from the code."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--check", action="store_true", help="Fail if this code would strand a saga."
        )
        parser.add_argument("--json", action="store_true", help="Print one JSON object a line.")

    @plain_errors()
    def handle(self, *args: Any, check: bool, **options: Any) -> None:
        uses = survey()
        for use in uses:
            self.stdout.write(json.dumps(asdict(use)) if options["json"] else str(use))
        if check and (stranded := sum(use.unfinished for use in uses if use.strands)):
            raise CommandError(f"This code would strand {stranded:,} sagas.")
