import io
import json
from decimal import Decimal
from typing import NamedTuple

from django.core.management import CommandError, call_command

from tests.commands.sagas import Bill, Billing


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def keys(self):
        return [record["key"] for record in self.records]


def manage(*arguments, stderr=None):
    out, err, code = io.StringIO(), stderr or io.StringIO(), 0
    try:
        call_command(*map(str, arguments), stdout=out, stderr=err)
    except CommandError as error:
        assert "\n" not in str(error)  # noqa: PT017
        err.write(str(error))
        code = error.returncode
    return Result(code, out.getvalue(), err.getvalue())


def bill(key, saga=Billing, **fields):
    return saga.start(Bill(1, Decimal("9.90"), **fields), key=key)


def texts(run):
    return [entry.text for entry in run.history()]
