from tests.processes.models.base import Row, money


class PayerAccount(Row):
    database = "payment"

    balance = money()


class PayeeAccount(Row):
    database = "inventory"

    balance = money()
