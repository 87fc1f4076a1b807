import pytest

from tests.support.browser import serving


@pytest.fixture
def viewer(home):
    with serving() as address:
        yield address
