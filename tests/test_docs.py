"""The sagas in the docs are sound, and the docs' links lead somewhere."""

import re
from dataclasses import dataclass, make_dataclass
from datetime import timedelta

import pytest

import orchestrator
from orchestrator.authoring import participants, registry, subscribers
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TYPES = "Basket Booking Charge Decision Document Hold Line Order Reservation Transfer Trip"
EVENTS = (
    "InventoryReserved OrderConfirmed OrderCreated OrderRejected OrderTimedOut PaymentAuthorized "
    "PaymentCaptured PaymentDeclined StockRefused"
)


def saga_examples(page):
    blocks = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    return [
        block for block in blocks if re.search(r"\((Saga\[|Subscriber|Flow|Participant)", block)
    ]


@pytest.mark.parametrize("page", [*filter(saga_examples, PAGES)], ids=lambda page: page.name)
def test_the_sagas_are_sound(page, monkeypatch, settings, request):
    for module in (registry, subscribers, participants):
        monkeypatch.setattr(module, "_classes", {})
        request.addfinalizer(getattr(module, "known", registry.runnable).cache_clear)
    settings.SAGAS = {}  # changing it, here and at teardown, clears the registry's caches
    names = {name: make_dataclass(name, []) for name in TYPES.split()}
    names |= {name: orchestrator.event(name)(make_dataclass(name, [])) for name in EVENTS.split()}
    names |= {**vars(orchestrator), "timedelta": timedelta, "dataclass": dataclass}
    names["__name__"] = __name__

    for block in saga_examples(page):
        exec(block, names)

    found = registry.definitions()
    assert len([*found, *subscribers.known(), *participants.known()]) >= len(saga_examples(page))
    assert [fault for each in found for fault in each.problems + each.warnings] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (path or page.name)
        assert target.exists()
        text = target.read_text() if anchor else ""
        headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        assert not anchor or anchor in [h.lower().replace(" ", "-") for h in headings]


def test_the_tests_that_the_guarantees_name_exist():
    named = re.findall(r"`(tests/[^`:]+)(?:::([^`]+))?`", (ROOT / "docs/guarantees.md").read_text())

    assert any(name for _, name in named)
    for path, name in named:
        assert (ROOT / path).exists(), path
        assert not name or f"\ndef {name}(" in (ROOT / path).read_text(), f"{path}::{name}"
