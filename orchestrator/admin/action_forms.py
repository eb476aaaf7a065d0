"""What an action must be told before it can be previewed. Cleaned data is plain JSON."""

from collections.abc import Iterable
from typing import Any

from django import forms

from orchestrator.api.operations.inspection.targets import Targets
from orchestrator.authoring.names import MAX_NAME_LENGTH
from orchestrator.core.records import Response

_OWN_DEADLINE = "(saga)"  # no step can have this name


def _json_field(help_text: str) -> forms.CharField:
    return forms.CharField(required=False, widget=forms.Textarea({"rows": 3}), help_text=help_text)


class ActionForm(forms.Form):
    #: Why there is nothing to ask, when none of the sagas has a target for the action.
    lacking = ""

    def __init__(self, targets: Targets, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        offered = self.choices(targets)
        self.possible = all(offered.values())
        for name, choices in offered.items():
            field: Any = self.fields[name]
            field.choices = choices
        for name, types in (("payload", targets.payload_types), ("result", targets.result_types)):
            if name in self.fields:
                hints = "".join(f" {target} takes {hint}." for target, hint in types.items())
                self.fields[name].help_text = f"{self.fields[name].help_text}{hints}"

    def choices(self, targets: Targets) -> dict[str, list[tuple[str, str]]]:
        return {}


def _plain(names: Iterable[str]) -> list[tuple[str, str]]:
    return [(name, name) for name in names]


class SignalForm(ActionForm):
    lacking = "None of these sagas takes a signal."

    signal = forms.ChoiceField()
    payload = _json_field("JSON, or empty for none.")
    signal_id = forms.CharField(
        required=False,
        max_length=MAX_NAME_LENGTH,
        help_text="Optional. With the sender's id, the real signal is dropped if it still comes.",
    )

    def choices(self, targets: Targets) -> dict[str, list[tuple[str, str]]]:
        ordered = sorted(targets.signals.items(), key=lambda pair: not pair[1])
        return {"signal": [(n, f"{n} (awaited now)" if is_open else n) for n, is_open in ordered]}


class DecisionForm(ActionForm):
    lacking = "None of these sagas is asking a question now."

    question = forms.ChoiceField()
    choice = forms.ChoiceField(widget=forms.RadioSelect)

    def choices(self, targets: Targets) -> dict[str, list[tuple[str, str]]]:
        answers = (choice for each in targets.questions.values() for choice in each.choices)
        return {"question": _plain(targets.questions), "choice": _plain(dict.fromkeys(answers))}


class ExtensionForm(ActionForm):
    """Only later: moving a deadline to now would cancel a saga without that permission."""

    lacking = "None of these sagas has a deadline to move."

    deadline = forms.ChoiceField()
    amount = forms.IntegerField(label="Extend by", min_value=1, max_value=10_000, initial=1)
    unit = forms.ChoiceField(choices=_plain(["minutes", "hours", "days"]), initial="hours")

    def choices(self, targets: Targets) -> dict[str, list[tuple[str, str]]]:
        waits = [(name, f"the wait {name}") for name in sorted(targets.deadlines - {""})]
        own = [(_OWN_DEADLINE, "the saga's own")] if "" in targets.deadlines else []
        return {"deadline": waits + own}

    def clean_deadline(self) -> str | None:
        chosen: str = self.cleaned_data["deadline"]
        return None if chosen == _OWN_DEADLINE else chosen


class UndoForm(ActionForm):
    """It offers the outcomes that the sagas' holds list, and no others."""

    lacking = "None of these sagas has an undo that needs a person."
    outcomes = {
        Response.DONE: "Done: the step's effect has been reversed",
        Response.NOT_DONE: "Not done: no attempt had an effect, so run the undo again",
        Response.DISMISS: "Dismiss: whatever had to be put right has been",
    }

    step = forms.ChoiceField(label="Undo of")
    outcome = forms.ChoiceField(widget=forms.RadioSelect)
    item = forms.IntegerField(
        required=False,
        min_value=0,
        help_text="For a step with items, as in step[3]. Empty means each that needs a person.",
    )

    def choices(self, targets: Targets) -> dict[str, list[tuple[str, str]]]:
        steps = self.held(targets)
        listed = {answer for answers in steps.values() for answer in answers}
        outcomes = [(each.value, text) for each, text in self.outcomes.items() if each in listed]
        return {"step": _plain(sorted(steps)), "outcome": outcomes}

    def held(self, targets: Targets) -> dict[str, set[Response]]:
        return targets.undos


class SettlementForm(UndoForm):
    lacking = "None of these sagas has a step that needs a person."
    field_order = ["step", "outcome", "result", "item"]
    outcomes = {
        Response.DONE: "Done: it has had its effect, so go on",
        Response.NOT_DONE: (
            "Not done: it has had none, so undo the saga or, past the pivot, run it again"
        ),
        Response.DECLINE: "Decline: the remedy is no longer wanted",
        Response.DISMISS: UndoForm.outcomes[Response.DISMISS],
    }

    step = forms.ChoiceField()
    result = _json_field("If it is done: JSON, which each saga here is given, for one item.")

    def held(self, targets: Targets) -> dict[str, set[Response]]:
        return targets.steps


class DismissalForm(ActionForm):
    number = forms.IntegerField(
        label="Signal's number",
        required=False,
        min_value=1,
        help_text="As on the saga's page. Empty means every late signal.",
    )
