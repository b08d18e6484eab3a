import os
import shutil
from functools import cache

import pytest

CHROMIUM_FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update "
    "--disable-sync --enable-unsafe-swiftshader"
)
TIMEOUT_MILLISECONDS = 60_000


@pytest.fixture(scope="module")
def browser():
    """The system's Chromium. Without it a test skips, or fails if `CI` is set."""
    from playwright.sync_api import expect, sync_playwright

    executable = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if executable is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no chromium on PATH")
    expect.set_options(timeout=TIMEOUT_MILLISECONDS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=CHROMIUM_FLAGS.split())


@pytest.fixture(scope="module")
def get_page(browser):
    """Return a page and the list of its problems. Tests share pages, since each one starts a process."""

    @cache
    def create_page(startup_script):
        page, problems = browser.new_page(offline=True, has_touch=True), []
        page.set_default_timeout(TIMEOUT_MILLISECONDS)
        page.add_init_script(startup_script)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("request", lambda request: request.is_navigation_request() or problems.append(request.url))
        return page, problems

    return create_page


@pytest.fixture
def open_page(get_page):
    """Open a file by `file://`. The test fails on a script error, a policy violation or a request for another file."""
    problem_lists = []

    def open_file(path, fragment="", startup_script="", width=1000):
        page, problems = get_page(startup_script)
        problems.clear()
        problem_lists.append(problems)
        page.set_viewport_size({"width": width, "height": 600})
        page.goto(path.as_uri() + fragment)
        return page

    yield open_file
    assert not any(problem_lists)
