import pytest
from playwright.sync_api import expect

from tests.support.browser import address, chromium, serving

expect.set_options(timeout=20_000)


@pytest.fixture
def viewer(home):
    with serving() as started:
        yield started


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """It fails the test on a script's error, and on anything that the policy had to block."""
    page, problems = browser.new_page(), []
    page.on("pageerror", problems.append)
    page.on("console", lambda each: "Policy" in each.text and problems.append(each.text))
    yield page
    page.close()
    assert problems == []


@pytest.fixture
def visit(viewer, page):
    def go(path):
        assert page.goto(address(viewer, path)).status == 200, path

    return go
