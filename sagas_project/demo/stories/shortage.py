from django.contrib.auth.models import Permission, User

from inventory import stock
from orchestrator import Run
from sagas_project.demo.stories.stage import Stage, lines
from sagas_project.orders import aftersales
from sagas_project.orders.cart import pounds
from sagas_project.orders.models import Order, Shortage, Voucher
from sagas_project.orders.sagas import MakeGood

VASES = lines(("RED-VASE", 3, "9.95"), ("CANDLE", 2, "1.25"), ("POST", 1, "4.00"))


def play(stage: Stage) -> None:
    clerk = User.objects.create_user("clerk")
    clerk.user_permissions.add(Permission.objects.get(codename="decide_shortage"))
    stock.receive({"blue vases": {"BLUE-VASE": 10}})

    stage.scene("Stock is missing, and a person picks a substitute")
    checkout, _ = two_vases_go_missing(stage, number := "SHORTAGE-1")
    stage.say("The clerk sends blue ones instead.")
    aftersales.decide_shortage(number, {"RED-VASE": "BLUE-VASE"}, user=clerk)
    show_ending(stage, number, checkout)

    stage.scene("Stock is missing, and a person picks a refund")
    checkout, _ = two_vases_go_missing(stage, number := "SHORTAGE-2")
    stage.say("The clerk has nothing to send instead.")
    aftersales.decide_shortage(number, {}, user=clerk)
    show_ending(stage, number, checkout)

    stage.scene("Stock is missing, and nobody decides")
    checkout, remedy = two_vases_go_missing(stage, number := "SHORTAGE-3")
    stage.cut_short(remedy, MakeGood.decision)
    show_ending(stage, number, checkout)
    stage.say("The remedy's own account:")
    stage.show(remedy.timeline())


def two_vases_go_missing(stage: Stage, number: str) -> tuple[Run, Run]:
    stage.gateway.inject("delay_after", on="capture", order=number, seconds=20)
    checkout = stage.place(number, VASES)
    stage.until(lambda: stage.gateway.state().delayed)
    stage.say("Just after the money is captured, two of its three red vases are found broken.")
    stock.write_off(f"broken before {number}", {"RED-VASE": 2})
    stage.gateway.release()
    (remedy,) = stage.until(checkout.children)
    due = stage.reach(remedy, MakeGood.decision)
    missing = Shortage.objects.get(order__number=number).missing
    named = ", ".join(f"{units} x {code}" for code, units in missing.items())
    stage.show(f"Missing: {named}. A person has until {due:%d %B at %H:%M} to decide.")
    return checkout, remedy


def show_ending(stage: Stage, number: str, checkout: Run) -> None:
    stage.finish(checkout)
    stage.show_order(number)
    for line in Order.objects.get(number=number).lines.exclude(substitute_for=""):
        stage.show(f"In place of {line.substitute_for}: {line}.")
    for voucher in Voucher.objects.filter(order__number=number):
        stage.show(f"Voucher {voucher.code}: {pounds(voucher.pence)}.")
