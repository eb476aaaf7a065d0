"""The saga as plain code, for the systems that take it in that form."""

from collections.abc import Awaitable, Callable

from benchmarks.workload.steps import Body, Refused


def place(saga: int, step: Body) -> None:
    step(saga, "reserve")
    step(saga, "charge")
    try:
        step(saga, "ship")
    except Refused:
        step(saga, "refund")
        step(saga, "release")


async def place_async(
    saga: int, step: Callable[[int, str], Awaitable[object]], refusal: type[Exception] = Refused
) -> None:
    await step(saga, "reserve")
    await step(saga, "charge")
    try:
        await step(saga, "ship")
    except refusal:
        await step(saga, "refund")
        await step(saga, "release")
