"""What every endpoint does before and after its own work."""

import logging
from collections.abc import Callable
from functools import wraps

from django.conf import settings
from django.db import OperationalError
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt

from sagas_project.api.errors import Refusal

SHORTEST_TOKEN = 16

View = Callable[..., HttpResponse]

logger = logging.getLogger(__name__)


def endpoint(method: str) -> Callable[[View], View]:
    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(request: HttpRequest, **path: str) -> HttpResponse:
            if not _has_token(request):
                refusal = Refusal(
                    401, "unauthorized", "Authorization", "Send a valid bearer token."
                )
                return refusal.response({"WWW-Authenticate": "Bearer"})
            if request.method != method:
                refusal = Refusal(405, "method_not_allowed", None, f"Use {method}.")
                return refusal.response({"Allow": method})
            try:
                return view(request, **path)
            except Refusal as error:
                return error.response()
            except OperationalError:
                logger.exception("The API could not use the database.")
                refusal = Refusal(503, "unavailable", None, "Send the same request again later.")
                return refusal.response({"Retry-After": "5"})

        # No cookie lets anybody in, so there is nothing for another site to ride on.
        return csrf_exempt(never_cache(guarded))

    return decorate


def _has_token(request: HttpRequest) -> bool:
    if len(settings.SHOP_API_TOKEN) < SHORTEST_TOKEN:
        logger.error(
            "The API is shut: set SHOP_API_TOKEN to %d characters or more.", SHORTEST_TOKEN
        )
        return False
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return scheme.lower() == "bearer" and constant_time_compare(token, settings.SHOP_API_TOKEN)
