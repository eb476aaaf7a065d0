"""An action's pages: its details, its preview, and its confirmation."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.core.exceptions import BadRequest, PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect, QueryDict
from django.utils.html import format_html
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.text import Truncator

from orchestrator.admin import confirming, tickets
from orchestrator.admin.action_forms import ActionForm
from orchestrator.admin.actions import ACTIONS, Action, Asked
from orchestrator.admin.filters import FilterForm
from orchestrator.admin.page_admin import PageAdmin
from orchestrator.api.operations import listing
from orchestrator.api.operations.inspection import targets
from orchestrator.api.operations.operating import Effect, act_on
from orchestrator.observability.wording import counted

MOST = 1000
_GROUPS_SHOWN, _SAGAS_SHOWN = 12, 8


@dataclass(frozen=True)
class _Selection:
    ids: list[UUID]
    fields: list[tuple[str, object]]  # those that make it again
    rest: dict[str, str] | None = None  # those that make a filter's next batch


def act(admin: PageAdmin, request: HttpRequest, name: str) -> HttpResponse:
    if (action := ACTIONS.get(name)) is None:
        raise Http404("There is no such action.")
    if not action.allows(request.user):
        raise PermissionDenied
    request.sensitive_post_parameters = ("payload", "result", "ticket")  # type: ignore[attr-defined]
    dialog = _Dialog(admin, request, action)
    return dialog.finish() if confirming.confirming(request) else dialog.begin()


class _Dialog:
    def __init__(self, admin: PageAdmin, request: HttpRequest, action: Action) -> None:
        self.admin, self.request, self.action = admin, request, action
        self.given = request.POST if request.method == "POST" else request.GET
        wish = self.given.get("next", "")
        is_local = wish.startswith("/") and url_has_allowed_host_and_scheme(wish, None)
        self.back = wish if is_local else admin.url()

    def begin(self) -> HttpResponse:
        selection, hold = _select(self.given), _hold(self.given)
        selection.fields.extend(hold.items())
        if not selection.ids:
            return self._leave("No saga was selected, so nothing has been done.")
        asks = list(self.action.form.base_fields)
        is_told = "preview" in self.given or all(name in self.given for name in asks)
        found = targets.of_ids(selection.ids) if asks else targets.Targets()
        form = self.action.form(found, self.given if is_told else None, initial=self.given.dict())
        if not form.possible:
            return self._leave(form.lacking)
        if "change" in self.given or not form.is_valid():
            return self._ask(form, selection)
        given = {**form.cleaned_data, **hold}
        effects = self._run(selection.ids, given, dry_run=True)
        rest = selection.rest and {**selection.rest, "next": self.back}
        ticket = tickets.Ticket(
            given=given,
            facts=[*(("Hold", str(number)) for number in hold.values()), *_facts(form)],
            marks={str(effect.run.id): effect.mark for effect in effects if effect.applies},
            rest=self.admin.url("act", self.action.name, query=rest) if rest else "",
        )
        again = [*selection.fields, *((name, self.given.get(name, "")) for name in asks)]
        return self._confirm(ticket, effects, change=again if asks else [])

    def finish(self) -> HttpResponse:
        ticket = tickets.read(self.given.get("ticket", ""), self.action.name, self.request.user)
        if ticket is None:
            return self._leave(tickets.EXPIRED)
        return self._confirm(ticket, None, change=[])

    def _ask(self, form: ActionForm, selection: _Selection) -> HttpResponse:
        context = {
            "title": f"{self.action.label}: {_sagas(len(selection.ids))}",
            "explanation": self.action.explanation,
            "hidden": [*selection.fields, ("next", self.back)],
            "form": form,
            "possible": True,
            "submit": "preview",
            "button": "Preview",
            "back": self.back,
        }
        return self.admin.render(self.request, "confirm.html", context)

    def _confirm(
        self, ticket: tickets.Ticket, effects: list[Effect] | None, change: list[tuple[str, object]]
    ) -> HttpResponse:
        marks = ticket.marks if self.action.vouches else None

        def run(**how: Any) -> list[Effect]:
            return self._run(ticket.marks, ticket.given, marks=marks, once=ticket.once, **how)

        def groups() -> list[dict[str, Any]]:
            return _groups(run(dry_run=True) if effects is None else effects)

        return confirming.confirm(
            self.admin,
            self.request,
            title=self.action.label,
            back=self.back,
            perform=lambda reason, _: self._report(run(reason=reason), ticket),
            explanation=self.action.explanation,
            facts=ticket.facts,
            hidden=[
                ("ticket", ticket.sign(self.action.name, self.request.user)),
                ("next", self.back),
            ],
            button=f"{self.action.label}: {_sagas(len(ticket.marks))}",
            possible=bool(ticket.marks),
            template="preview.html",
            context={
                "groups": groups,
                "applies": len(ticket.marks),
                "selected": len(effects or ticket.marks),
                "rest": ticket.rest,
                "change": change,
            },
        )

    def _run(
        self, ids: Iterable[UUID | str], given: dict[str, Any], reason: str = "", **how: Any
    ) -> list[Effect]:
        asked = Asked(given, self.request.user, reason)
        return list(act_on(ids, lambda run: self.action.call(run, asked), **how))

    def _report(self, effects: list[Effect], ticket: tickets.Ticket) -> None:
        request, label = self.request, self.action.label
        if done := sum(effect.applies for effect in effects):
            messages.success(request, f"{label}: done for {_sagas(done)}.")
        if repeated := sum(effect.repeated for effect in effects):
            text = f"{label}: this was already done for {_sagas(repeated)}, and is not repeated."
            messages.success(request, text)
        for group in _groups([each for each in effects if not (each.applies or each.repeated)]):
            messages.warning(request, f"Not done for {_sagas(group['count'])}. {group['text']}")
        if ticket.rest:
            link = 'More sagas match. <a href="{}">Go on with the next ones</a>.'
            messages.warning(request, format_html(link, ticket.rest))

    def _leave(self, why: str) -> HttpResponse:
        messages.warning(self.request, why)
        return HttpResponseRedirect(self.back)


def _select(given: QueryDict) -> _Selection:
    if given.get("scope") == "filter":
        query = QueryDict(given.get("filter", ""), mutable=True)
        if not (form := FilterForm(query)).is_valid():
            raise BadRequest("The filter is not valid.")
        found = listing.page(form.matching(), size=MOST, before=form.cleaned_data["before"])
        fields: list[tuple[str, object]] = [("scope", "filter"), ("filter", query.urlencode())]
        query["before"] = str(found.older)
        rest = {"scope": "filter", "filter": query.urlencode()} if found.older else None
        return _Selection(found.ids, fields, rest)
    try:
        ids = sorted({UUID(text) for text in given.getlist("id")})
    except ValueError:
        raise BadRequest("That is not a saga's id.") from None
    if len(ids) > MOST:
        raise BadRequest(f"An action takes up to {MOST:,} sagas at a time.")
    return _Selection(ids, [("id", each) for each in ids])


def _hold(given: QueryDict) -> dict[str, int]:
    """The button of one hold names it, so that a page that is out of date answers no other."""
    if "hold" not in given:
        return {}
    if given.get("scope") == "filter" or len(given.getlist("id")) != 1:
        raise BadRequest("A hold's number goes with one saga.")
    try:
        return {"hold": int(given.get("hold", ""))}
    except ValueError:
        raise BadRequest("That is not a hold's number.") from None


def _facts(form: ActionForm) -> list[tuple[str, str]]:
    found = []
    for field in form:
        if text := str(field.data or ""):
            shown = dict(getattr(field.field, "choices", ())).get(text, text)
            found.append((str(field.label), Truncator(shown).chars(500)))
    return found


def _groups(effects: list[Effect]) -> list[dict[str, Any]]:
    """Sagas that fare alike, with those that the action applies to first."""
    alike: dict[tuple[bool, str, str, str], list[Effect]] = {}
    for effect in effects:
        key = effect.applies, effect.gist, effect.run.status, effect.status_after
        alike.setdefault(key, []).append(effect)
    groups = []
    for applies in (True, False):
        found = sorted(
            (g for g in alike.values() if g[0].applies == applies), key=len, reverse=True
        )
        groups += [_group(group, group[0].gist) for group in found[:_GROUPS_SHOWN]]
        if others := [effect for group in found[_GROUPS_SHOWN:] for effect in group]:
            text = "Other outcomes." if applies else "Other reasons."
            groups.append(_group(others, text) | {"mixed": True})
    return groups


def _group(effects: list[Effect], text: str) -> dict[str, Any]:
    shown = effects[:_SAGAS_SHOWN]
    return {"text": text, "count": len(effects), "shown": shown, "more": len(effects) - len(shown)}


def _sagas(count: int) -> str:
    return counted(count, "saga")
