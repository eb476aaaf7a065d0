"""The workload as a Restate service."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import django
import restate
from django.db import connection, transaction
from restate.serde import JsonSerde

django.setup()

from benchmarks.workload import order, steps

THREADS = 8

# Naming the codec spares the SDK a look at the body's signature on every step.
_OPTIONS: restate.RunOptions[None] = restate.RunOptions(serde=JsonSerde())
_pool = ThreadPoolExecutor(THREADS)

orders = restate.Service("Orders")


@orders.handler()
async def plain(context: restate.Context, saga: int) -> None:
    await _place(context, saga, steps.insert)


@orders.handler()
async def once(context: restate.Context, saga: int) -> None:
    await _place(context, saga, _insert_once)


@orders.handler()
async def many(context: restate.Context, sagas: list[int]) -> None:
    for saga in sagas:
        context.service_send(plain, saga)


async def _place(context: restate.Context, saga: int, body: Callable[[int, str], None]) -> None:
    async def run(saga: int, name: str) -> None:
        try:
            await asyncio.get_running_loop().run_in_executor(_pool, body, saga, name)
        except steps.Refused:
            raise restate.TerminalError("refused") from None

    def step(saga: int, name: str) -> restate.RestateDurableFuture[None]:
        return context.run_typed(name, run, _OPTIONS, saga, name)

    await order.place_async(saga, step, restate.TerminalError)


def _insert_once(saga: int, name: str) -> None:
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("INSERT INTO done VALUES (%s) ON CONFLICT DO NOTHING", [f"{saga}:{name}"])
        if cursor.rowcount:
            steps.insert(saga, name)


app = restate.app([orders])
