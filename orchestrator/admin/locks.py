"""Locks, with their holders and waiters."""

from typing import Any

from django.http import HttpRequest, HttpResponse

from orchestrator.admin.page_admin import PageAdmin, View, page_of
from orchestrator.api.operations import backlog

WAITERS_SHOWN = 3


class LockAdmin(PageAdmin):
    tab = "Locks"
    permission = "orchestrator.view_semanticlock"

    def more_views(self) -> list[tuple[str, str, View]]:
        return [("waiters/", "waiters", self.waiters)]

    def content(self, request: HttpRequest) -> dict[str, Any]:
        prefix = request.GET.get("q", "").strip()
        page = page_of(request, backlog.locks(prefix))
        queues = backlog.lock_queue(list(page), first=WAITERS_SHOWN)
        waiters = [waiter for _, first in queues.values() for waiter in first]
        sagas = backlog.sagas_by_id(
            [*(lock.holder_id for lock in page), *(w.saga_id for w in waiters)]
        )
        rows = []
        for lock in page:
            length, first = queues.get(lock.resource, (0, []))
            rows.append(
                {
                    "lock": lock,
                    "holder": sagas.get(lock.holder_id),
                    "waiters": [(waiter, sagas.get(waiter.saga_id)) for waiter in first],
                    "more": length - len(first),
                }
            )
        return {"q": prefix, "page": page, "rows": rows}

    def waiters(self, request: HttpRequest) -> HttpResponse:
        prefix = request.GET.get("q", "").strip()
        page = page_of(request, backlog.lock_waiters(prefix))
        sagas = backlog.sagas_by_id(row["saga_id"] for row in page)
        rows = [(row, sagas.get(row["saga_id"])) for row in page]
        context = {"title": "Waiting for a lock", "q": prefix, "page": page, "rows": rows}
        return self.render(request, "pages/lock_waiters.html", context)
