import pytest

from tests.support import scripted_model


@pytest.fixture
def answering(configure, home):
    """Mines, and gives a palace whose model answers with these steps."""

    def prepare(*steps, llm=(), **settings):
        palace = configure(llm=scripted_model.settings(home, *steps) | dict(llm), **settings)
        palace.mine(embed=False)
        return palace

    return prepare


@pytest.fixture
def sent(home):
    """Gives the requests so far."""
    return lambda: scripted_model.requests(home)
