"""The address at which another service finishes a step. The token is its only credential."""

import msgspec
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt

from orchestrator.api.callbacks import callback
from orchestrator.authoring.codec import Json
from orchestrator.conf import options
from orchestrator.errors import InvalidInput, RunNotFound

_SHAPE = 'POST {"result": ...} or {"refused": {"code": "...", "message": "..."}}.'


class _Refusal(msgspec.Struct, forbid_unknown_fields=True):
    code: str
    message: str = ""


class _Body(msgspec.Struct, forbid_unknown_fields=True):
    result: msgspec.Raw = msgspec.Raw()
    refused: _Refusal | None = None


@login_not_required
@csrf_exempt
def finish(request: HttpRequest, token: str) -> JsonResponse:
    if request.method != "POST":
        return _error(405, _SHAPE)
    try:
        call = callback(token)
    except RunNotFound as error:
        return _error(404, error)
    limit = options().max_payload_bytes
    if len(text := request.read(limit + 1)) > limit:
        return _error(413, f"The body is over the limit of {limit:,} bytes.")
    try:
        body = msgspec.json.decode(text, type=_Body)
        if bool(body.result) == bool(body.refused):
            return _error(400, _SHAPE)
        if body.refused:
            call.refuse(body.refused.code, body.refused.message, using=call.database)
        else:
            call.succeed(Json(bytes(body.result).decode(), tolerant=True), using=call.database)
    except InvalidInput as error:
        return _error(400, error)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        return _error(400, f"{error}. {_SHAPE}")
    return JsonResponse({"accepted": True}, status=202)


def _error(status: int, reason: object) -> JsonResponse:
    response = JsonResponse({"error": str(reason)}, status=status, headers={"Allow": "POST"})
    # Django would log the path, and with it a token that is still good.
    response._has_been_logged = True  # type: ignore[attr-defined]
    return response
