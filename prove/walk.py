"""A seeded random walk through the same world, for plans too large to search."""

from dataclasses import replace
from random import Random

from prove import alphabet, judge
from prove.adapter.plans import is_sound
from prove.moves import make, moves, words
from prove.plans import assemble, variations
from prove.search import Result, Trail, first_world
from prove.specs import Place, Scope, Spec
from prove.view import Say, Violation

_MOST_MOVES = 3000


def random_spec(rng: Random, *, nested: bool = False) -> Spec:
    """A nested one has no pivot, so that it can stand in for any child that has none."""
    places: list[Place] = ["before"] * rng.randint(1, 2 if nested else 4)
    pivot = len(places)
    if not nested and rng.random() < 0.6:
        places.append("pivot")
        places.extend("after" for _ in range(rng.randint(0, 3)))
    steps, graph, remedies = [], [], list[int | None]()
    for n, place in enumerate(places):
        step = rng.choice(alphabet.full(place))
        if step.child and not step.child.pivot and not nested and rng.random() < 0.5:
            step = replace(step, child=random_spec(rng, nested=True))
        first = pivot if place == "after" else 0
        needed = {"before": (), "pivot": range(n), "after": (pivot,)}[place]
        after = sorted({*needed, *(m for m in range(first, n) if rng.random() < 0.6)})
        mends = place == "after" and after[-1] > pivot and rng.random() < 0.4
        steps.append(step)
        graph.append(tuple(after))
        remedies.append(after[-1] if mends else None)
    if not is_sound(spec := assemble(steps, tuple(graph), remedies)):
        return random_spec(rng, nested=nested)
    for _ in range(rng.randint(0, 6)):
        if is_sound(varied := rng.choice(list(variations(spec)))):
            spec = varied
    return spec


def walk(seed: int) -> Result:
    """It ends where all is closed and nothing more can land, or at the first violation."""
    rng, result = Random(seed), Result()
    spec, faults = random_spec(rng), rng.randint(2, 10)
    trouble, scope = rng.choice([0.1, 0.25, 0.5]), Scope(faults, audit=True)
    world = first_world(spec, audit=True)
    trail: Trail = None
    try:
        for _ in range(_MOST_MOVES):
            result.states += 1
            unlucky = faults > 0 and rng.random() < trouble
            possible, quiet = moves(world, scope, faults=unlucky)
            if quiet and judge.at_rest(world) and not world.loose:
                return result
            # A cancel is always possible, so it would otherwise cut most walks short.
            if rng.random() < 0.9:
                possible = [move for move in possible if Say("cancel") not in move[3]]
            # Sorted, since the order of a set differs from one process to the next.
            move = rng.choice(sorted([m for m in possible if m[0]] or possible, key=words))
            faults, trail = faults - move[0], (trail, move)
            world = make(world, move)
        raise Violation("the sagas never ended")
    except Violation as violation:
        violation.args = (f"{violation} (seed {seed})",)
        result.note(spec, violation, trail)
    return result
