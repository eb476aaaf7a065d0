"""A worker whose clock jumps does not take a key for expired."""

import time

import pytest

from orchestrator import publish
from tests.lab.tools import start
from tests.messaging.sagas import Distant
from tests.messaging.services import CallOut, Reader


@pytest.fixture
def jumping(sagas, monkeypatch):
    """Two days ahead after each attempt, while the databases' clocks go on as they were."""

    def jump(task):
        before = time.time
        monkeypatch.setattr(time, "time", lambda: before() + 2 * 86400)

    sagas.driver.after = jump
    yield sagas
    monkeypatch.undo()


def test_an_external_handler_in_doubt_is_tried_again(jumping):
    jumping.lose_reply(Reader.call_out)
    publish(CallOut("a"), key="k")

    jumping.run()

    assert jumping.trace()[:2] == ["call_out: reply lost", "call_out"]


def test_an_external_command_in_doubt_is_tried_again(jumping):
    run = start(Distant, book=["apply error", "apply"])

    assert jumping.finish(run).status == "completed"
