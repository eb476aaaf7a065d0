from datetime import timedelta

from orchestrator import Breaker, Locks, Retry

# A customer waits for the steps before the pivot. Undos and later steps can take their time.
BRISK = Retry(attempts=6, max_backoff=timedelta(seconds=4))
PATIENT = Retry(attempts=30)
# A cancellation is over in a second, and a chargeback may take months.
FOR_A_YEAR = Retry(attempts=365 * 24, max_backoff=timedelta(hours=1))
CHECKOUT_TIME = timedelta(hours=1)
# While the gateway is down, orders wait for it instead of using up their attempts.
GATEWAY = Breaker("gateway")
# Whatever changes an order's goods or money takes this first.
ORDER_LOCK = Locks(lambda self: f"order:{self.input.number}")
