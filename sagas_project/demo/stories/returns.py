from inventory.models import StockItem
from sagas_project.demo.stories.stage import Stage, lines
from sagas_project.orders import aftersales
from sagas_project.orders.sagas import ReturnGoods

TABLEWARE = lines(("PLATE", 6, "4.125"), ("JUG", 1, "12.00"), ("POST", 1, "4.00"))


def play(stage: Stage) -> None:
    stage.scene("A return after dispatch")
    number = "RETURN-1"
    stage.finish(stage.place(number, TABLEWARE))
    stage.show_order(number)

    stage.say("The customer announces a return of four of the six plates, and gets a label.")
    run = aftersales.start_return(number, {1: 4}, reference="A")
    stage.show(f"The shop waits until {stage.reach(run, ReturnGoods.parcel):%d %B}.")

    stage.say("Meanwhile the customer asks to return three more.")
    stage.show_outcome(aftersales.start_return(number, {1: 3}, reference="B"), number, "B")

    stage.say("The parcel comes with only three plates in it, and one of those is broken.")
    aftersales.receive_return(number, reference="A", missing={1: 1}, damaged={1: 1})
    stage.show_outcome(run, number, "A")
    stage.show(f"Plates back on the shelf: {StockItem.objects.get(code='PLATE').available}.")
    stage.show_money(number)
    stage.say("The saga's own account:")
    stage.show(run.timeline())

    stage.scene("A return that never comes")
    stage.say("The customer announces a return of the jug, and keeps it.")
    run = aftersales.start_return(number, [2], reference="C")
    stage.cut_short(run, ReturnGoods.parcel)
    stage.show_outcome(run, number, "C")
    stage.show_money(number)
