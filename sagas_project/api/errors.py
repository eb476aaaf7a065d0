from django.http import JsonResponse


class Refusal(Exception):
    """A request that is turned away. `field` is a header's name, "body", or a path in the body."""

    def __init__(self, status: int, code: str, field: str | None, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.content = {"code": code, "field": field, "message": message}

    def response(self, headers: dict[str, str] | None = None) -> JsonResponse:
        return JsonResponse({"error": self.content}, status=self.status, headers=headers)


def invalid(field: str, message: str) -> Refusal:
    return Refusal(400, "invalid", field, message)
