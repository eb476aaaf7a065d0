from decimal import Decimal

import pytest
from django.contrib import admin
from django.urls import reverse

from inventory import stock
from sagas_project.orders.cart import Cart, Line
from sagas_project.orders.models import ManualRefund, Order, Shortage
from sagas_project.orders.placing import import_carts
from shipping import shipments
from shipping.models import ReturnLabel

pytestmark = pytest.mark.django_db(transaction=True)

MARKUP = "<script>x</script>"
MODELS = [
    model
    for model in admin.site._registry
    if model._meta.app_label in ("orders", "inventory", "shipping")
    and model not in (ManualRefund, ReturnLabel)  # they hold none of a user's text
]


@pytest.mark.parametrize("model", MODELS)
def test_pages_show_rows_as_text_and_change_nothing(admin_client, model):
    import_carts([Cart("1", MARKUP, (Line(MARKUP, 1, Decimal(1), MARKUP),))])
    stock.sell("1", {MARKUP: 1})
    stock.restock("1", {MARKUP: 1})
    stock.write_off("1", {MARKUP: 1})
    shipments.book("1", MARKUP, 1)
    Shortage.objects.create(order=Order.objects.get(), missing={MARKUP: 1}, status="settled")
    name = f"admin:{model._meta.app_label}_{model._meta.model_name}"
    detail, delete = (
        reverse(f"{name}_{page}", args=[admin.utils.quote(model.objects.get().pk)])
        for page in ("change", "delete")
    )

    page = admin_client.get(detail).text.lower()

    assert "&lt;script&gt;x" in page
    assert MARKUP not in page
    assert admin_client.get(reverse(f"{name}_changelist"), {"q": "1"}).status_code == 200
    for address in (detail, delete, reverse(f"{name}_add")):
        assert admin_client.post(address).status_code == 403
