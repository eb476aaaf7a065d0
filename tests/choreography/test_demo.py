import re

from tests.shop.test_demo import finish


def test_killing_every_worker_and_losing_redis_changes_no_outcome():
    figures, out = finish("--choreography", "--crash", "--count=20")

    assert int(re.search(r"restarted Redis .* with (\d+) orders unfinished", out)[1]) > 0
    assert "shop.payment.captured from" in out
    assert (figures["completed"], figures["compensated"], figures["violations"]) == (18, 2, 0)
