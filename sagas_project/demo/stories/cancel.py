from datetime import timedelta

from django.utils import timezone

from sagas_project.demo.stories.stage import Stage, lines
from sagas_project.orders import aftersales
from sagas_project.orders.cart import pounds, sum_in_pence
from sagas_project.orders.sagas import DispatchLater

TEN_LINES = lines(*((f"BEAD-{n}", 2 * n - 1, f"0.{n + 30}5") for n in range(1, 11)))
TEA_SET = lines(("TEAPOT", 1, "18.50"), ("CUP", 4, "3.25"), ("POST", 1, "4.00"))


def play(stage: Stage) -> None:
    piece_by_piece(stage)
    before_the_money_is_taken(stage)
    while_the_money_is_taken(stage)


def piece_by_piece(stage: Stage) -> None:
    stage.scene("Cancelling three lines of ten, and then the rest")
    number, tomorrow = "CANCEL-1", timezone.now() + timedelta(days=1)
    stage.finish(checkout := stage.place(number, TEN_LINES, dispatch_at=tomorrow))
    stage.say("It is to leave tomorrow. Each of its ten lines comes to some pence and a half.")
    stage.show_order(number)

    stage.say("The customer cancels lines 2, 5 and 7.")
    stage.show_outcome(aftersales.cancel(number, [2, 5, 7], reference="A"), number, "A")
    stage.show_order(number)

    stage.say("Two requests to cancel line 1 come at the same moment.")
    rivals = {name: aftersales.cancel(number, [1], reference=name) for name in "BC"}
    for reference, run in rivals.items():
        stage.show_outcome(run, number, reference)

    stage.say("The customer cancels line 3, and then all that is left.")
    stage.show_outcome(aftersales.cancel(number, [3], reference="D"), number, "D")
    stage.show_outcome(aftersales.cancel(number, reference="E"), number, "E")
    stage.cut_short(later := DispatchLater.get(checkout.key), DispatchLater.dispatch_day)
    stage.finish(later)
    stage.show_order(number)

    movements = stage.gateway.state().movements(number)
    refunded = sum(pence for kind, pence in movements if kind == "refund")
    rounded = sum(sum_in_pence([line.quantity * line.unit_price]) for line in TEN_LINES)
    stage.say(f"Refunded: {pounds(refunded)}. Rounding line by line would give {pounds(rounded)}.")


def before_the_money_is_taken(stage: Stage) -> None:
    stage.scene("Cancelling a checkout in flight")
    number = "CANCEL-2"
    stage.gateway.inject("delay_after", on="confirm", order=number, seconds=20)
    stage.place(number, TEA_SET)
    stage.until(lambda: stage.gateway.state().delayed)
    stage.say("While the card is being authorized, the customer cancels the whole order.")
    run = aftersales.cancel(number, reference="A")
    stage.gateway.release()
    stage.show_outcome(run, number, "A")
    stage.show_order(number)


def while_the_money_is_taken(stage: Stage) -> None:
    stage.scene("Cancelling just in time, and too late")
    number = "CANCEL-3"
    stage.gateway.inject("delay_after", on="capture", order=number, seconds=20)
    checkout = stage.place(number, TEA_SET)
    stage.until(lambda: stage.gateway.state().delayed)
    stage.say("While the money is being captured, the customer cancels two of the four cups.")
    run = aftersales.cancel(number, {2: 2}, reference="A")
    stage.gateway.release()
    stage.show_outcome(run, number, "A")
    stage.finish(DispatchLater.get(checkout.key))
    stage.show_order(number)

    stage.say("Now that the parcel has left, the customer tries to cancel the teapot.")
    stage.show_outcome(aftersales.cancel(number, [1], reference="B"), number, "B")
