"""What the public API shows of a run, as plain data. Both releases are read with this."""

import json

from orchestrator import Run, SagaError, Step
from tests.formats.sagas import CLASSES


def read(name, key):
    cls = CLASSES[name]
    run = cls.get(key)
    history = run.history()
    steps = [each for each in dir(cls) if isinstance(getattr(cls, each, None), Step)]
    seen = {
        "id": str(run.id),
        "version": run.version,
        "correlation_id": run.correlation_id,
        "input": _or_error(lambda: run.input),
        "status": run.status,
        "paused": run.paused,
        "overdue": run.overdue,
        "failure": _failure(run.failure),
        "undo_failure": _failure(run.undo_failure),
        "results": {step: _or_error(run.result_or_none, step) for step in steps},
        "items": _or_error(_items, run) if "book" in steps else None,
        "waits": [
            [
                wait.step,
                wait.signal,
                wait.until and round((wait.until - history[0].at).total_seconds()),
            ]
            for wait in run.waiting_for()
        ],
        "late_signals": [[x.name, x.payload, _failure(x.error)] for x in run.late_signals()],
        "children": sorted(child.key for child in run.children()),
        "history": [[entry.kind, entry.step, entry.op, entry.item] for entry in history],
    }
    return json.loads(json.dumps(seen, default=lambda x: x.key if isinstance(x, Run) else repr(x)))


def _failure(failure):
    return failure and [failure.code, failure.step, failure.item]


def _items(run):
    return [[each.item, each.result, _failure(each.failure)] for each in run.outcomes("book")]


def _or_error(call, *arguments):
    try:
        return call(*arguments)
    except SagaError as error:
        return type(error).__name__
