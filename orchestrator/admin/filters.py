"""The list's query parameters, which are the keywords of `finding.matching`."""

from datetime import timedelta
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.db.models import QuerySet
from django.http import QueryDict

from orchestrator.api.operations import finding
from orchestrator.authoring import registry
from orchestrator.core.values import Status
from orchestrator.models import SagaRun
from orchestrator.observability import wording

_AGES = (60, 300, 3600, 6 * 3600, 86400, 7 * 86400, 30 * 86400)
_CONDITIONS = {
    "needs_person": "needs a person",
    "late_signal": "has a late signal",
    "unconfirmed": "has an unconfirmed action",
}
_ANY = ("", "any")


class _Age(forms.FloatField):
    widget = forms.Select

    def __init__(self, label: str) -> None:
        super().__init__(label=label, required=False, min_value=0, max_value=100 * 365 * 86400)

    def clean(self, value: Any) -> Any:
        seconds = super().clean(value)
        return None if seconds is None else timedelta(seconds=seconds)


class FilterForm(forms.Form):
    search = forms.CharField(
        required=False,
        strip=False,
        max_length=300,
        widget=forms.SearchInput({"placeholder": "Key, id or correlation id"}),
    )
    name = forms.CharField(label="Type", required=False, widget=forms.Select)
    version = forms.IntegerField(required=False, min_value=0, max_value=2**31 - 1)
    status = forms.ChoiceField(
        required=False,
        choices=[
            _ANY,
            ("Conditions", [(name, _CONDITIONS.get(name, name)) for name in finding.CONDITIONS]),
            ("Statuses", [(status.value, wording.status(status)) for status in Status]),
        ],
    )
    step = forms.CharField(required=False, widget=forms.TextInput({"list": "saga-step-names"}))
    error_code = forms.CharField(required=False)
    older_than = _Age("Older than")
    newer_than = _Age("Newer than")
    ended_within = _Age("Ended within")
    before = forms.UUIDField(required=False, widget=forms.HiddenInput)

    def __init__(self, query: QueryDict) -> None:
        self.query = query.copy()
        if "q" in query:  # as on the admin's other lists
            self.query.setlist("search", self.query.pop("q"))
        super().__init__(self.query)
        plans = [found.plan for found in registry.definitions()]
        chosen = [plan for plan in plans if query.get("name") in (None, "", plan.name)]
        self.step_names = sorted({step.name for plan in chosen for step in plan.steps})
        self._offer("name", {plan.name: plan.name for plan in plans})
        for name in ("older_than", "newer_than", "ended_within"):
            ages = {str(age): wording.duration(age) for age in _AGES}
            self._offer(name, ages, unit=" s")

    def clean(self) -> None:
        # A mistyped filter must not widen what an action on the whole list applies to.
        if unknown := sorted(self.query.keys() - self.fields.keys()):
            raise forms.ValidationError(f"There is no filter {unknown[0]!r}.")

    def matching(self) -> QuerySet[SagaRun]:
        return finding.matching(**{k: v for k, v in self.cleaned_data.items() if k != "before"})

    def in_use(self) -> str:
        """The filter without its empty fields and its place in the list."""
        return urlencode({k: v for k, v in self.query.items() if v and k != "before"})

    def _offer(self, name: str, choices: dict[str, str], unit: str = "") -> None:
        """A link may ask for a value that is not one of the choices."""
        if given := self.query.get(name):
            choices.setdefault(given, given + unit)
        self.fields[name].widget.choices = [_ANY, *choices.items()]
