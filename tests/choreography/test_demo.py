from tests.shop.test_demo import survives_a_crash


def test_killing_every_worker_and_losing_redis_changes_no_outcome():
    assert "shop.payment.captured from" in survives_a_crash("2011-11-08", "--choreography")
