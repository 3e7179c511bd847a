import re

import pytest
from playwright.sync_api import expect, sync_playwright

from schedrift.outputs.page import render
from tests.harness import programs

# Nothing listens here: the browser's requests are answered in the test.
PROXIED = "http://127.0.0.1:8001/api/v1/namespaces/monitoring/services/schedrift:19684/proxy/"


# For one package only, since Playwright's event loop would be in the way of async tests.
@pytest.fixture(scope="package")
def browser():
    chromium = programs.system("chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A tab that fails its test on any script error or breach of the Content-Security-Policy."""
    complaints = []
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("console", lambda message: complaints.append(message.text))
        page.clock.install()
        yield page
    # The browser logs the failures that tests bring about.
    expected = "ERR_CONNECTION_REFUSED|status of (404|503)"
    assert [each for each in complaints if not re.search(expected, each)] == []


class Stage:
    """Shows audits to a tab, under the prefix of kubectl proxy."""

    def __init__(self, page):
        self._page, self._answer = page, {}
        page.route("**/*", lambda route: route.fulfill(**self._answer))

    def open(self, audit, fragment=""):
        self._answer = _answer(audit)
        self._page.goto(PROXIED + fragment)

    def publish(self, audit):
        self.answer(**_answer(audit))

    def answer(self, **answer):
        self._answer = answer
        self._page.clock.fast_forward(3000)


def _answer(audit):
    body = render(audit, "/metrics")
    return {"body": body.plain, "headers": dict(body.headers)}


@pytest.fixture
def stage(page):
    return Stage(page)
