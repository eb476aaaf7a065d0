"""One step's methods and codecs, and what is wrong with them."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from orchestrator.authoring import hints
from orchestrator.authoring.codec import Codec
from orchestrator.authoring.names import first_line
from orchestrator.authoring.options import names_medium
from orchestrator.authoring.planning import DEFAULT_KEY_WINDOW, limits_of
from orchestrator.authoring.steps import Step
from orchestrator.authoring.values import Limit
from orchestrator.core.plan import Kind
from orchestrator.core.values import Op

Method = Callable[..., Any]

_BATCH = ("cls", "sagas")


@dataclass(frozen=True, kw_only=True, slots=True)
class Code:
    """The user's code for one step. `item` is the codec of an item, or of a wait's signal."""

    step: Step[Any]
    result: Codec
    item: Codec
    undo: Method | None
    undo_takes_result: bool
    check: Method | None
    late: Method | None
    limits: dict[str, Limit]

    def method(self, op: Op) -> Method | None:
        """A remote check sends its action's command, as a question."""
        return self.undo if op is Op.UNDO else self.late if op is Op.LATE else self.step.action

    @property
    def has_result(self) -> bool:
        return self.result.annotation is not type(None)


@dataclass
class Findings:
    """A saga with a problem cannot run. A warning only asks for a look."""

    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def codec(self, what: str, annotation: Callable[[], Any]) -> Codec:
        try:
            return Codec(annotation())
        except Exception as error:
            self.problems.append(
                f"{what} has a type that cannot be stored ({first_line(error)}). Use plain values, "
                "or a dataclass, TypedDict or pydantic model that is importable at run time. For a "
                "model instance, pass its id."
            )
            return Codec(Any)


def code_of(saga: Any, step: Step[Any], findings: Findings) -> Code:
    # They are looked up by name, so that a subclass can override them.
    named_undo, check, late = (
        _companion(saga, step, name, findings) if name else None
        for name in (step.undo_name, step.check_name, step.late_name)
    )
    given = step.options
    undo = given.get("undo", getattr(named_undo, "__func__", named_undo))
    takes_result = (
        undo is not None
        and not step.undo_options.get("batch")
        and len(hints.parameters(undo)) > len(_usual_parameters(step))
    )
    code = Code(
        step=step,
        result=findings.codec(f"the result of {step.name!r}", lambda: hints.result_type(step)),
        item=findings.codec(f"the item of {step.name!r}", lambda: hints.item_type(step)),
        undo=undo,
        undo_takes_result=takes_result,
        check=check,
        late=late,
        limits=limits_of(saga, step),
    )
    findings.problems += _undo_problems(step, named_undo)
    findings.problems += _signature_problems(code)
    findings.problems += _option_problems(step)
    _warn_of_annotations(code, findings)
    return code


def _companion(saga: Any, step: Step[Any], name: str, findings: Findings) -> Any:
    if "undo" in step.options:
        return None  # an undo-only step holds its own method
    if callable(found := getattr(saga, name, None)):
        return found
    lent = callable(getattr(step.owner, name, None)) and not hasattr(saga, name)
    findings.problems.append(
        f"step {step.name!r} needs its method {name!r}, which {saga.__name__} does not have. "
        + (
            f"Borrow that too: {name} = {getattr(step.owner, '__name__', '')}.{name}."
            if lent
            else "Write it with def in the class, under that name."
        )
    )
    return None


def _undo_problems(step: Step[Any], undo: Method | None) -> Iterator[str]:
    if inspect.isfunction(undo) if step.undo_options.get("batch") else inspect.ismethod(undo):
        yield (
            f"the undo {step.undo_name!r} must be a @classmethod if, and only if, it was "
            "declared with batch=True. Keep that form, or declare the step again."
        )
    if step.kind is not Kind.COMPENSABLE or step.action is None:
        return
    if step.undo_name is None and not step.options.get("no_undo"):
        yield (
            f"step {step.name!r} has no undo. Add one with @{step.name}.undo, or say no_undo=True "
            "if it leaves nothing to reverse."
        )
    elif undo is not None and step.options.get("no_undo"):
        yield f"step {step.name!r} says no_undo=True but has an undo. Drop one."


def _signature_problems(code: Code) -> Iterator[str]:
    step, usual = code.step, _usual_parameters(code.step)
    given, undoing, calls = step.options, step.undo_options, step.options.get("external")
    yield from _signature(step.action, _BATCH if given.get("batch") else usual, calls=calls)
    yield from _signature(
        code.undo,
        _BATCH if undoing.get("batch") else usual,
        optional="" if "undo" in given or undoing.get("batch") else "result",
        calls=undoing.get("external", calls and not names_medium(undoing)),
    )
    yield from _signature(code.late, ("self", "payload"), calls=step.late_options.get("external"))
    yield from _signature(code.check, usual, calls=True)


def _usual_parameters(step: Step[Any]) -> tuple[str, ...]:
    return ("self", "item") if "for_each" in step.options else ("self",)


def _signature(
    method: Method | None, expected: tuple[str, ...], *, optional: str = "", calls: object
) -> Iterator[str]:
    if method is None:
        return
    if inspect.iscoroutinefunction(method) and not calls:
        yield (
            f"{method.__name__!r} is async, which only code with external=True can be: Django "
            "has no async transactions. Make it a plain def."
        )
    if inspect.isgeneratorfunction(method) or inspect.isasyncgenfunction(method):
        yield f"{method.__name__!r} would return before its body had run. Make it a plain def."
    if len(hints.parameters(method)) not in {len(expected), len(expected) + bool(optional)}:
        wanted = ", ".join(filter(None, (*expected, optional)))
        yield f"{method.__name__!r} must take ({wanted})."


def _option_problems(step: Step[Any]) -> Iterator[str]:
    name, given = step.name, step.options
    if given.get("remote") and step.undo_options.get("on_refusal"):
        yield (
            f"the undo of {name!r} says on_refusal=True, but a participant's refusal means "
            "that it did nothing. Remove it."
        )
    if given.get("remote") and "key_window" in given:
        yield f"step {name!r} is remote, so key_window= belongs on the participant's @command."
    poll, window = given.get("poll"), given.get("key_window", DEFAULT_KEY_WINDOW)
    if poll and given.get("external") and poll.within > window:
        yield (
            f"step {name!r} polls for longer than its key_window of {window}, after which the "
            "other service could take a poll for a new request. If not, raise key_window=."
        )


def _warn_of_annotations(code: Code, findings: Findings) -> None:
    step, undo, given = code.step, code.undo, code.step.options
    if given.get("external") and step.action and "return" not in step.action.__annotations__:
        findings.warnings.append(
            f"the external step {step.name!r} has no return annotation, so a result that is not "
            "plain JSON would be refused only after its effect. Annotate it."
        )
    gets_none = given.get("external") or given.get("remote") or step.undo_options.get("on_refusal")
    if undo is not None and code.undo_takes_result and gets_none:
        taken = findings.codec(f"the result in {undo.__name__!r}", lambda: hints.of(undo, -1))
        if not taken.admits_none:
            findings.warnings.append(
                f"the undo of {step.name!r} gets None when the action is in doubt or was refused. "
                "Add `| None` to its parameter, and find the effect by self.action_key."
            )
