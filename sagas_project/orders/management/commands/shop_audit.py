import json
from argparse import ArgumentParser
from dataclasses import asdict
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from sagas_project.orders.audit import AuditIncomplete, audit


class Command(BaseCommand):
    help = (
        "Check stock, orders, shipments, payments and the gateway's ledger against one another. "
        "Exits with 1 on any mismatch, and with 2 if the books cannot be read."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--json", action="store_true", help="print the report as JSON")

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            report = audit()
        except AuditIncomplete as error:
            raise CommandError(str(error), returncode=2) from None
        self.stdout.write(json.dumps(asdict(report)) if options["json"] else str(report))
        if report.violations:
            raise CommandError("The books do not agree.")
