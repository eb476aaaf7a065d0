"""Stored messages and results as people may see them.

Only a value's class says which of its fields are secret. So where this process has no class that
can read a value, its form is shown and everything in it is masked.
"""

from collections.abc import Callable, Iterable
from typing import Any

import msgspec
from msgspec.structs import replace

from orchestrator.authoring import events, registry, secrets
from orchestrator.authoring.codec import Codec
from orchestrator.core import triggers
from orchestrator.core.masking import MASK, masked
from orchestrator.core.values import Failure
from orchestrator.execution import handover
from orchestrator.messaging.handling import ENVELOPE, UNREADABLE

#: Plain data, and the secrets that were taken out of it.
Shown = tuple[Any, set[str]]


def value(text: str | None, codecs: Iterable[Codec]) -> Shown:
    """A value that is of any of these types. What is secret in one of them is masked."""
    codecs = list(codecs)
    guarded = [codec for codec in codecs if codec.has_secrets]
    try:
        if not codecs:
            return _blanked(text), set()
        found = {s for c in guarded for s in secrets.secrets_in(c.load(text), c.annotation)}
        data = (guarded or codecs)[0].shown(text)
    except UNREADABLE:
        return _blanked(text), set()
    if not found:
        return data, found
    return _each_leaf(data, lambda leaf: _without(leaf, found)), found


def event(body: str) -> Shown:
    try:
        envelope = ENVELOPE.decode(body)
    except UNREADABLE:
        return _blanked(body), set()
    # The publisher's class may mark a field that the subscriber's leaves out or leaves plain.
    classes = events.classes_of(envelope.type)
    data, found = value(bytes(envelope.data).decode(), map(events.codec_of, classes))
    return msgspec.to_builtins(replace(envelope, data=data)), found


def outbox_message(body: str) -> Shown:
    message = msgspec.json.decode(body, type=handover.Message)
    if isinstance(message, handover.StartSaga):
        known = registry.runnable().get(message.shape)
        data, found = value(message.input, [known.input] if known else [])
        return {"saga": known and str(known.plan), "key": message.key, "input": data}, found
    notice, found = msgspec.to_builtins(message.notice), set()
    if isinstance(message.notice, triggers.Signal | triggers.Resolve):
        codecs = _codecs_of(message.name, message.notice)
        notice["value"], found = value(message.notice.value, codecs)
    elif isinstance(message.notice, triggers.Reply):
        notice = _each_leaf(notice, lambda leaf: MASK)
    return {"saga": message.name, "key": message.key, "notice": notice}, found


def failure(error: Failure, found: set[str]) -> Failure:
    parts = ("code", "message", "traceback")
    return replace(error, **{part: masked(getattr(error, part), found) for part in parts})


def as_text(data: Any) -> str:
    return msgspec.json.format(msgspec.json.encode(data), indent=2).decode()


def _codecs_of(name: str, notice: triggers.Signal | triggers.Resolve) -> list[Codec]:
    versions = [found for found in registry.definitions() if found.plan.name == name]
    if isinstance(notice, triggers.Resolve):
        return [v.code[notice.job.step].result for v in versions if notice.job.step in v.code]
    return [v.code[step.name].item for v in versions for step in v.plan.waits.get(notice.name, ())]


def _blanked(text: str | None) -> Any:
    try:
        return _each_leaf(msgspec.json.decode(text or "null"), lambda leaf: MASK)
    except UNREADABLE:
        return MASK


def _without(leaf: Any, found: set[str]) -> Any:
    if isinstance(leaf, str):
        return masked(leaf, found)
    return MASK if str(leaf) in found else leaf


def _each_leaf(data: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(data, dict):
        return {name: _each_leaf(part, change) for name, part in data.items()}
    if isinstance(data, list):
        return [_each_leaf(part, change) for part in data]
    return None if data is None else change(data)
