"""Dead letters: finding, reading, replaying and discarding them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.contrib import messages
from django.contrib.admin.models import CHANGE, DELETION, LogEntry
from django.contrib.admin.utils import unquote
from django.contrib.contenttypes.models import ContentType
from django.core.exceptions import BadRequest
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect

from orchestrator.admin import confirming, tickets
from orchestrator.admin.page_admin import PageAdmin, View, given, page_of, require
from orchestrator.api.dead_letters import DeadLetter
from orchestrator.api.operations import parked
from orchestrator.observability.wording import counted

MOST_AT_ONCE = 1000
MOST_LISTED = 10_000
PREVIEWED = 20
LOGGED_SHOWN = 10

_FILTERS = ("database", "subscriber", "code", "key")


@dataclass(frozen=True)
class Action:
    verb: str
    done: str
    permissions: tuple[str, ...]
    run: Callable[[DeadLetter], None]
    flag: int
    explanation: str


ACTIONS = {
    "replay": Action(
        "Replay",
        "Replayed",
        ("orchestrator.replay_dead_letter",),
        DeadLetter.replay,
        CHANGE,
        "Each is tried again with a new budget of attempts. One that is in doubt is parked again "
        "if the other service may have forgotten its key.",
    ),
    "replay_not_done": Action(
        "Replay as not done",
        "Replayed as not done",
        ("orchestrator.replay_dead_letter", "orchestrator.settle_step"),
        partial(DeadLetter.replay, not_done=True),
        CHANGE,
        "You vouch that no earlier attempt had its effect, so each runs again even if the other "
        "service has forgotten its key. Look there first: if you are wrong, it happens twice.",
    ),
    "discard": Action(
        "Discard",
        "Discarded",
        ("orchestrator.discard_dead_letter",),
        DeadLetter.discard,
        DELETION,
        "Each is dropped for good and never handled, and the events behind it go on. This cannot "
        "be reversed.",
    ),
}


class DeadLetterAdmin(PageAdmin):
    tab = "Dead letters"
    permission = "orchestrator.view_deadletter"
    needs_sagas = False

    def more_views(self) -> list[tuple[str, str, View]]:
        return [("act/<slug:name>/", "act", self.act), ("letter/<path:id>/", "change", self.letter)]

    def content(self, request: HttpRequest) -> dict[str, Any]:
        filters = given(request, *_FILTERS)
        found = parked.search(**filters, limit=MOST_LISTED)
        page = page_of(request, found.ids)
        letters, unreachable = parked.load(list(page))
        log = LogEntry.objects.filter(content_type=self._content_type()).select_related("user")
        return {
            "filters": filters,
            "found": found,
            "causes": found.causes.most_common(8),
            "page": page,
            "letters": letters,
            "unreachable": sorted({*found.unreachable, *unreachable}),
            "actions": _allowed(request),
            "log": log.order_by("-pk")[:LOGGED_SHOWN],
        }

    def letter(self, request: HttpRequest, id: str) -> HttpResponse:
        # The admin's log links to it with its id quoted.
        letters, unreachable = parked.load([id if ":" in id else unquote(id)])
        if not letters:
            why = "Its database does not answer." if unreachable else "It is not a dead letter now."
            messages.warning(request, why)
            return HttpResponseRedirect(self.url())
        context = {
            "title": letters[0].letter.type or "Unreadable message",
            "letter": letters[0].letter,
            "holding_up": letters[0].holding_up,
            "actions": {
                name: action
                for name, action in _allowed(request).items()
                if letters[0].letter.replayable or name == "discard"
            },
        }
        return self.render(request, "pages/letter.html", context)

    def act(self, request: HttpRequest, name: str) -> HttpResponse:
        if (action := ACTIONS.get(name)) is None:
            raise Http404("There is no such action.")
        require(request, *action.permissions)
        purpose, left_over, unreachable = f"dead_letters.{name}", 0, list[str]()
        if not confirming.confirming(request):
            marks, left_over, unreachable = _chosen(request)
            ticket = tickets.Ticket(given={}, facts=[], marks=marks)
        elif signed := tickets.read(request.POST.get("ticket", ""), purpose, request.user):
            ticket = signed
        else:
            messages.warning(request, tickets.EXPIRED)
            return HttpResponseRedirect(self.url())
        ids = list(ticket.marks)
        letters, silent = parked.load(ids[:PREVIEWED])
        return confirming.confirm(
            self,
            request,
            title=f"{action.verb}: {_letters(len(ids))}",
            back=self.url(),
            perform=lambda reason, actor: self._perform(request, action, ticket.marks, reason),
            explanation=action.explanation if ids else "No dead letter is chosen.",
            hidden=[("ticket", ticket.sign(purpose, request.user))],
            button=action.verb,
            possible=bool(ids),
            template="pages/letters_preview.html",
            context={
                "letters": letters,
                "unlisted": max(len(ids) - PREVIEWED, 0),
                "left_over": left_over,
                "unreachable": sorted({*unreachable, *silent}),
            },
        )

    def _perform(
        self, request: HttpRequest, action: Action, marks: dict[str, str], reason: str
    ) -> str:
        count = 0
        for letter in parked.act_on(marks, action.run):
            count += 1
            # The key is left out, because erasing it would not reach the admin's log.
            LogEntry.objects.create(
                user_id=str(request.user.pk),
                content_type=self._content_type(),
                object_id=letter.id,
                object_repr=f"{letter.type or 'A message'} for {letter.subscriber}"[:200],
                action_flag=action.flag,
                change_message=f"{action.done}: {reason}",
            )
        if left := len(marks) - count:
            why = "dealt with or run again since the preview, or in a database that does not answer"
            if action is not ACTIONS["discard"]:
                why += ". A late success is never replayed"
            messages.warning(request, f"Passed over {_letters(left)}: {why}.")
        return f"{action.done}: {_letters(count)}." if count else ""

    def _content_type(self) -> ContentType:
        return ContentType.objects.get_for_model(self.model, for_concrete_model=False)


def _chosen(request: HttpRequest) -> tuple[dict[str, str], int, list[str]]:
    """The marks by id, how many more were asked for, and the databases that did not answer."""
    if request.GET.get("all"):
        # Passing over a misspelt filter would choose more than was meant.
        if unknown := sorted(request.GET.keys() - {*_FILTERS, "all", "id"}):
            raise BadRequest(f"There is no filter {unknown[0]!r}.")
        found = parked.search(**given(request, *_FILTERS), limit=MOST_AT_ONCE)
        ids, total, unreachable = found.ids, found.total, found.unreachable
    else:
        asked = list(dict.fromkeys(request.GET.getlist("id")))
        ids, total, unreachable = asked[:MOST_AT_ONCE], len(asked), []
    marks, silent = parked.marks(ids)
    return marks, total - len(ids), [*unreachable, *silent]


def _allowed(request: HttpRequest) -> dict[str, Action]:
    return {name: a for name, a in ACTIONS.items() if request.user.has_perms(a.permissions)}


def _letters(count: int) -> str:
    return counted(count, "dead letter")
