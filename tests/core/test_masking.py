import pytest

from orchestrator.core.masking import MASK, masked


@pytest.mark.parametrize(
    ("text", "secrets", "left"),
    [
        ("nothing here", ["1234"], "nothing here"),
        ("pin1234!", ["1234"], "pin#!"),
        ("pin12345!", ["12345"], "pin#!"),
        ("cvc 123, order 91234", ["123"], "cvc #, order 91234"),
        ("1 of 10", ["1"], "# of 10"),
        ("secret-key", ["secret", "secret-key"], "#"),
        ("a.b+c axbbc", ["a.b+c"], "# axbbc"),
    ],
)
def test_secrets_go_whole_and_short_ones_only_where_they_stand_alone(text, secrets, left):
    assert masked(text, secrets) == left.replace("#", MASK)
