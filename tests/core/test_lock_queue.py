from collections import Counter
from itertools import count
from random import Random

import pytest
from msgspec import json
from msgspec.structs import replace

from orchestrator.core import lock_queue
from orchestrator.core.lock_queue import Request
from tests.core.families import GRANTED, Families


class Table:
    """The rules, applied in memory with no shortcuts."""

    def __init__(self):
        self.paths, self.holders, self.queue, self.tickets = {None: ()}, {}, [], count()

    def born(self, saga, parent, root):
        self.paths[saga] = (*self.paths[parent], saga)

    def settle(self, wants, leaving, ending):
        self.queue = [request for request in self.queue if request.saga not in leaving]
        for want in wants:
            path, age = self.paths[want.saga], list(self.paths).index(want.saga)
            self.queue.append(Request(next(self.tickets), path, want.step, 0, want.names, age, 0))
        heirs = {name: lock_queue.heir(path, ending) for name, path in self.holders.items()}
        self.holders = {name: path for name, path in heirs.items() if path}
        answers = []
        while found := self.decide({want.step for want in wants if not want.wait}):
            answers += found
            self.queue = [request for request in self.queue if request.step not in dict(found)]
        return answers

    def decide(self, impatient):
        roots = {path[0] for path in self.holders.values()}
        queue = [replace(request, holding=request.path[0] in roots) for request in self.queue]
        queue.sort(key=lambda request: (not request.holding, request.ticket))
        heads = {name: request.ticket for request in reversed(queue) for name in request.resources}
        for request in queue:
            if lock_queue.grantable(request, self.holders, heads):
                self.holders |= dict.fromkeys(request.resources, request.path)
                return [(request.step, GRANTED)]
        if refused := [(request.step, "locked") for request in queue if request.step in impatient]:
            return refused
        graph = {}
        for request in queue:
            for saga in (self.paths[each] for each in request.path):
                held = (self.holders.get(name, ()) for name in request.resources)
                for rival in {lock_queue.rival(saga, holder) for holder in held} - {None}:
                    graph.setdefault(saga, {}).setdefault(rival, []).append(request)
        links = [graph[waiter][rival] for waiter, rival in lock_queue.cycle(graph)]
        return [(request.step, "deadlock") for request in links and lock_queue.victims(links)]


def test_families_exclude_each_other_and_go_on_and_only_true_cycles_are_broken():
    seen = sum((Families(Table(), Random(seed)).play(25) for seed in range(1500)), Counter())

    assert min(seen[kind] for kind in ("locked", "taken over", "in a family", "across")) > 100


@pytest.mark.parametrize(
    ("waiter", "holder", "last"),
    [
        ("r", "r", None),
        ("rab", "r", None),
        ("ra", "rb", "rb"),
        ("r", "rab", "ra"),
        ("rax", "rby", "rb"),
        ("ra", "sb", "s"),
    ],
)
def test_a_lock_comes_once_all_below_the_common_ancestor_have_ended(waiter, holder, last):
    assert lock_queue.blocker(tuple(waiter), tuple(holder)) == (last and tuple(last))


def test_the_side_of_a_cycle_with_the_oldest_waiter_is_spared():
    old, young, youngest = (Request(n, ("r",), "step", 0, ["x"], n, True) for n in range(3))

    assert lock_queue.victims([[old, youngest], [young]]) == [young]


def test_a_lock_that_goes_down_a_family_comes_to_depend_on_each_saga_on_the_way():
    assert lock_queue.new_blockers(tuple("r"), tuple("rabc")) == [
        tuple("ra"),
        tuple("rab"),
        tuple("rabc"),
    ]
    assert lock_queue.new_blockers(tuple("ra"), tuple("r")) == []


def test_a_request_is_that_of_the_last_saga_on_its_path():
    assert Request(0, tuple("rabc"), "step", 0, ["x"], 0, False).saga == "c"


def test_a_request_read_from_its_row_has_its_turn_and_may_use_its_parents_lock():
    request = Request(70_000, ("order", "leg"), "book", 0, ["seat"], 0.0, False)
    stored = json.decode(json.encode(request), type=Request)

    assert lock_queue.grantable(stored, {"seat": ("order",)}, {"seat": request.ticket})
