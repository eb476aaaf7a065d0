"""One saga's page. It is bounded however many items the saga has."""

from uuid import UUID

from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse

from orchestrator.admin import actions, answers, drawing, timeline
from orchestrator.admin.page_admin import VIEW_PAYLOADS, PageAdmin, require
from orchestrator.api import history
from orchestrator.api.holds import Hold
from orchestrator.api.operations.inspection import Inspection, inspect
from orchestrator.errors import RunNotFound

EVENTS_PER_PAGE = 200
# A graph any wider goes above the timeline instead of beside it.
_NARROW = 440
_REMEDIES = ("retry", "settle", "mark_undone", "dismiss")


def show(admin: PageAdmin, request: HttpRequest, saga_id: str) -> HttpResponse:
    seen = _found(saga_id)
    run, user = seen.run, request.user
    numbers = Paginator(range(seen.state.events), EVENTS_PER_PAGE, orphans=EVENTS_PER_PAGE // 4)
    page = numbers.get_page(request.GET.get("history") or numbers.num_pages)
    drawn = drawing.draw(seen.graph)

    def link(action: str, **given: object) -> str:
        return admin.url("act", action, query={"id": run.id, **given, "next": request.path})

    def answers_to(hold: Hold) -> list[tuple[str, str]]:
        return list(answers.buttons(hold, user, link)) if seen.definition else []

    offered = [action for action in actions.allowed(user) if action.name in seen.open_actions]
    may_dismiss = actions.ACTIONS["dismiss"] in offered
    context = {
        "title": _title(seen),
        "seen": seen,
        "run": run,
        "live": any(each.kind != "ended" for each in seen.outlook),
        "buttons": [(each, link(each.name), each.name in _REMEDIES) for each in offered],
        "holds": [(hold, seen.subject(hold.job), answers_to(hold)) for hold in seen.needs],
        "outlook": [each for each in seen.outlook if each.kind != "parked"],
        "questions": [
            (name, [(each, link("decide", question=name, choice=each)) for each in asked.choices])
            for name, asked in seen.targets.questions.items()
            if user.has_perm(asked.permission)
        ],
        "signals": [
            (each, may_dismiss and each.state == "late" and link("dismiss", number=each.number + 1))
            for each in seen.signals
        ],
        "drawing": drawn,
        "wide": drawn.width > _NARROW,
        "timeline": timeline.lay_out(seen.lanes, now=seen.saga.datetime_at(seen.saga.now())),
        "values": seen.values() if user.has_perm(VIEW_PAYLOADS) else None,
        "history": history.entries(
            seen.saga.id, seen.saga.shape, first=page.start_index(), last=page.end_index()
        ),
        "history_page": page,
    }
    return admin.render(request, "saga.html", context)


def value(admin: PageAdmin, request: HttpRequest, saga_id: str) -> HttpResponse:
    """One value, however large."""
    require(request, VIEW_PAYLOADS)
    seen = _found(saga_id)
    if not (found := seen.values(budget=None, only=request.GET.get("id") or "input")):
        raise Http404("The saga has no such value.")
    context = {"title": _title(seen), "run": seen.run, "value": found[0]}
    return admin.render(request, "value.html", context)


def _found(saga_id: str) -> Inspection:
    try:
        UUID(saga_id)
    except ValueError:
        raise Http404("That is not a saga's id.") from None
    try:
        return inspect(UUID(saga_id))
    except RunNotFound as error:
        raise Http404(str(error)) from None


def _title(seen: Inspection) -> str:
    """A child's key is made by the engine, and tells a person nothing."""
    return f"{seen.root.key} / {seen.run.name}" if seen.root else seen.run.key
