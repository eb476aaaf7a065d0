"""Plans, generated as products of the alphabet."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, combinations_with_replacement, permutations, product

from prove import alphabet
from prove.adapter.plans import is_sound
from prove.specs import Place, Spec, Step

Alphabet = Callable[[Place], list[Step]]
Graph = tuple[tuple[int, ...], ...]  # the steps that each one comes after
NAMES = "abcdefgh"


def plans(*alphabets: Alphabet, chains: bool = False) -> list[Spec]:
    """Every sound plan with a step from each alphabet, in any order, graph and choice of remedy."""
    size, found = len(alphabets), dict[object, Spec]()
    graphs = [g for g in _graphs(size) if not chains or all(n in g[n + 1] for n in range(size - 1))]
    for places, graph in product(combinations_with_replacement(alphabet.PLACES, size), graphs):
        for remedies in _remedies(places, graph):
            if not is_sound(assemble([Step("database", p) for p in places], graph, remedies)):
                continue
            for order in dict.fromkeys(permutations(alphabets)):
                choices = (letters(place) for letters, place in zip(order, places, strict=True))
                for steps in product(*choices):
                    spec = assemble(steps, graph, remedies)
                    found.setdefault(_shape(spec), spec)
    return [spec for spec in found.values() if is_sound(spec)]


def at_once(specs: list[Spec]) -> list[Spec]:
    return [spec for spec in specs if not any(step.after for step in spec.steps)]


def ordered(specs: list[Spec]) -> list[Spec]:
    """Those in which some step waits for another."""
    return [spec for spec in specs if any(step.after for step in spec.steps)]


def remedies(failing: Alphabet, making_up: Alphabet) -> list[Spec]:
    """A database pivot, a step after it, and a remedy for that step."""
    return [
        assemble([Step("database", "pivot"), *pair], ((), (0,), (1,)), (None, None, 1))
        for pair in product(failing("after"), making_up("after"))
    ]


def interrupted(letters: Alphabet) -> list[Spec]:
    """A timer between a step after the pivot and the end, or its remedy, with each upgrade."""
    pivot, timer = Step("database", "pivot"), Step("timer", "after", timeout="fixed")
    remedy = Step("database", "after")
    found = []
    for step in letters("after"):
        found.append(assemble([pivot, step, timer], ((), (0,), (1,)), [None] * 3))
        graph = ((), (0,), (1,), (2,))
        found.append(assemble([pivot, step, timer, remedy], graph, (None, None, None, 1)))
    return [x for spec in found for x in alphabet.saga_options(spec) if x.upgrades]


def starting_over(letters: Alphabet) -> list[Spec]:
    """A step, and then one that may have the saga start over."""
    pairs = ([step, Step("database")] for step in letters("before"))
    return [replace(assemble(pair, ((), (0,)), [None] * 2), restarts=1) for pair in pairs]


def with_one_option(specs: Iterable[Spec]) -> list[Spec]:
    found = dict[object, Spec]()
    for spec in specs:
        for varied in variations(spec):
            found.setdefault(_shape(varied), varied)
    return list(found.values())


def variations(spec: Spec) -> Iterator[Spec]:
    yield from alphabet.saga_options(spec)
    for n, step in enumerate(spec.steps):
        followed = any(step.name in other.after for other in spec.steps)
        for varied in alphabet.step_options(step):
            if followed or not varied.undo_first:
                yield replace(spec, steps=(*spec.steps[:n], varied, *spec.steps[n + 1 :]))


def assemble(steps: Sequence[Step], graph: Graph, remedies: Sequence[int | None]) -> Spec:
    return Spec(
        tuple(
            replace(
                step,
                name=NAMES[n],
                after=tuple(NAMES[m] for m in after),
                remedies=None if remedied is None else NAMES[remedied],
            )
            for n, (step, after, remedied) in enumerate(zip(steps, graph, remedies, strict=True))
        )
    )


def _graphs(size: int) -> Iterator[Graph]:
    """Those with no edge that others imply."""
    subsets = (
        [after for count in range(n + 1) for after in combinations(range(n), count)]
        for n in range(size)
    )
    for graph in product(*subsets):
        above: list[set[int]] = []
        for after in graph:
            implied = set[int]().union(*(above[n] for n in after))
            if implied.intersection(after):
                break
            above.append(implied.union(after))
        else:
            yield graph


def _remedies(places: Sequence[Place], graph: Graph) -> Iterator[tuple[int | None, ...]]:
    return product(*([None, *(n for n in after if places[n] == "after")] for after in graph))


def _shape(spec: Spec) -> object:
    """The same for plans that differ only in the names and order of their steps."""
    shapes = []
    bare = [repr(replace(step, name="", after=(), remedies=None)) for step in spec.steps]
    for order in permutations(range(len(bare))):
        names = {spec.steps[old].name: new for new, old in enumerate(order)}
        steps = ((bare[n], spec.steps[n]) for n in order)
        shapes.append(
            tuple(
                (text, tuple(sorted(names[x] for x in s.after)), names.get(s.remedies or "", -1))
                for text, s in steps
            )
        )
    return min(shapes), replace(spec, steps=())
