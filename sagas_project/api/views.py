from django.conf import settings
from django.http import HttpRequest, JsonResponse

from sagas_project.api import orders
from sagas_project.api.access import endpoint
from sagas_project.api.parsing import read_cart


@endpoint("POST")
def place(request: HttpRequest) -> JsonResponse:
    cart = read_cart(request)
    new = orders.submit(cart)
    order = orders.describe(cart.number, wait=settings.SHOP_API_WAIT)
    headers = {"Location": order["url"]}
    if not new:
        headers["Idempotent-Replayed"] = "true"
    if not order["finished"]:
        return JsonResponse(order, status=202, headers=headers | {"Retry-After": "1"})
    return JsonResponse(order, status=409 if order["rejection"] else 201, headers=headers)


@endpoint("GET")
def show(request: HttpRequest, number: str) -> JsonResponse:
    order = orders.describe(number)
    return JsonResponse(order, headers={} if order["finished"] else {"Retry-After": "1"})
