import pytest
from playwright.sync_api import expect, sync_playwright

from programs import program
from web.exhibit import snapshot_of

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    executable = program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """A phone's screen. A script error, a dialog or a breach of the content security policy fails the test."""
    page, troubles = browser.new_page(viewport={"width": 360, "height": 740}), []
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda line: "Content Security Policy" in line.text and troubles.append(line.text))
    page.clock.install()
    yield page
    page.close()
    assert troubles == []


@pytest.fixture(scope="module")
def stopped():
    return snapshot_of("replicaset-stopped", 2)
