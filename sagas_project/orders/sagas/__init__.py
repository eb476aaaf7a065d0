"""An order's life, one saga to a file. The steps only wire up each service's plain functions."""

from sagas_project.orders.sagas.cancellation import CancelOrder
from sagas_project.orders.sagas.chargeback import HandleChargeback
from sagas_project.orders.sagas.checkout import Checkout, PlaceOrder
from sagas_project.orders.sagas.dispatch import DispatchLater
from sagas_project.orders.sagas.pay_back import PayBack
from sagas_project.orders.sagas.returns import ReturnGoods
from sagas_project.orders.sagas.shortage import MakeGood, RescueOrder
from sagas_project.orders.sagas.transfer import OweTransfer, PayByTransfer

__all__ = [
    "AFTER_SALES",
    "CHECKOUTS",
    "CancelOrder",
    "Checkout",
    "DispatchLater",
    "HandleChargeback",
    "MakeGood",
    "OweTransfer",
    "PayBack",
    "PayByTransfer",
    "PlaceOrder",
    "RescueOrder",
    "ReturnGoods",
]

CHECKOUTS = (PlaceOrder, PayByTransfer)
AFTER_SALES = (
    DispatchLater,
    CancelOrder,
    ReturnGoods,
    RescueOrder,
    MakeGood,
    HandleChargeback,
    PayBack,
    OweTransfer,
)
