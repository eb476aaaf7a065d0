from orchestrator.core.retry import Retry


def test_backoff_doubles_up_to_its_cap_and_is_spread():
    retry = Retry(attempts=100)

    for failures, backoff in [(1, 0.5), (2, 1.0), (5, 8.0), (11, 300.0), (99, 300.0)]:
        pauses = [retry.pause(failures, seed=str(seed)) for seed in range(200)]
        assert backoff * 0.5 <= min(pauses) < backoff * 0.55
        assert backoff * 0.95 < max(pauses) <= backoff
