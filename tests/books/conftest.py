import pytest

from tests.api.conftest import _forget_sagas_defined_in_the_test  # noqa: F401
from tests.books.provider import Provider


@pytest.fixture
def provider():
    return Provider()
