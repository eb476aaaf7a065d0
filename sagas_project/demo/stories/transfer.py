from orchestrator import Run
from payment import api as payment
from sagas_project.demo.stories.stage import Stage, lines
from sagas_project.orders.cart import pounds
from sagas_project.orders.sagas import PayByTransfer

FURNITURE = lines(("DESK", 2, "640.00"), ("POST", 1, "20.00"))


def play(stage: Stage) -> None:
    paid_in_parts(stage)
    paid_too_late(stage)


def paid_in_parts(stage: Stage) -> None:
    stage.scene("A bank transfer in two parts, too much, and again")
    run = invoice(stage, number := "TRANSFER-1")
    stage.say("The customer sends a first part.")
    pay(stage, number, 500_00)
    stage.show_order(number)

    stage.say("The second part is too large.")
    pay(stage, number, 850_00)
    stage.finish(run)
    stage.show_order(number)

    stage.say("By mistake the customer sends the second part once more.")
    pay(stage, number, 850_00)
    stage.until(lambda: is_square(number))
    stage.show_money(number)


def paid_too_late(stage: Stage) -> None:
    stage.scene("A bank transfer that comes too late")
    run = invoice(stage, number := "TRANSFER-2")
    stage.say("The customer sends a first part, and then nothing.")
    pay(stage, number, 300_00)
    stage.cut_short(run, PayByTransfer.paid)
    stage.finish(run)
    stage.until(lambda: is_square(number))
    stage.show_order(number)

    stage.say("The rest arrives after the order has expired.")
    pay(stage, number, 1000_00)
    stage.until(lambda: is_square(number))
    stage.show_money(number)


def invoice(stage: Stage, number: str) -> Run:
    run = stage.place(number, FURNITURE, by_transfer=True)
    due = stage.reach(run, PayByTransfer.paid)
    bank = run.result(PayByTransfer.bank_details)
    stage.show(
        f"Pay {pounds(bank.pence)} to {bank.sort_code} {bank.account_number} by {due:%d %B}."
    )
    return run


def pay(stage: Stage, number: str, pence: int) -> None:
    stage.gateway.transfer(number, pence)
    stage.gateway.wait_for_webhooks()


def is_square(number: str) -> bool:
    record = payment.payment_for(number)
    return record is not None and record.unapplied_pence == 0
