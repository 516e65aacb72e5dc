import contextlib
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import TimeoutError as BrowserTimeout
from playwright.sync_api import expect

from tests.support.doors import PASSWORD


class Tabs:
    """Opens pages in Chromium, and collects script errors and CSP violations from them all."""

    def __init__(self, browser):
        self.browser, self.contexts, self.errors = browser, [], []

    def visitor(self, site, **options):
        context = self.browser.new_context(base_url=site.url, **options)
        self.contexts.append(context)
        context.on("weberror", lambda error: self.errors.append(str(error.error)))
        context.on("console", lambda note: "Content Security Policy" in note.text and self.errors.append(note.text))
        return context.new_page()

    def signed_in(self, owner, **options):
        page = self.visitor(owner.site, **options)
        page.goto("/")
        sign_in(page, owner)
        page.wait_for_url("/")
        return page

    def close(self):
        for context in self.contexts:
            context.close()


def sign_in(page, owner):
    page.get_by_label("Email").fill(owner.email)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()


def tap(button):
    """Sends its form once. A page ignores a tap on a button that an update has just moved, so a person taps again."""
    for _ in range(3):
        expect(button).to_be_enabled()
        with contextlib.suppress(BrowserTimeout):
            with button.page.expect_request(lambda request: request.method == "POST", timeout=10_000) as sent:
                button.click()
            return sent.value.response()
    raise AssertionError("three taps sent nothing")


def serious_faults(page):
    # Preloading injects styles, which the CSP would report. Select2 is Django's own autocomplete, and is unlabelled.
    options = {"preload": False, "resultTypes": ["violations"]}
    found = Axe().run(page, context={"exclude": [".select2-container"]}, options=options).response["violations"]
    return [(page.url, v["id"], v["nodes"][0]["html"]) for v in found if v["impact"] in ("serious", "critical")]


def keyboard_faults(page):
    """Presses Tab to the end of the page. Each control must be reached, show its focus, and not stay covered."""
    watcher = page.evaluate_handle(Path(__file__).with_name("keyboard.js").read_text())
    for _ in range(1000):
        page.keyboard.press("Tab")
        if (faults := watcher.evaluate("watcher => watcher.afterTab()")) is not None:
            return [(page.url, *fault) for fault in faults]
    return [(page.url, "the focus is trapped")]


def faults_on(page, paths):
    """What axe-core and the keyboard find, and pages that scroll sideways, in both languages, widths and schemes.

    The first two are slow, so they see each page twice: in French, narrow and dark; and in English, wide and light.
    """
    faults = []
    for path in paths:
        for language, scheme, audited_width in [("fr", "dark", 320), ("en", "light", 1280)]:
            page.set_extra_http_headers({"Accept-Language": language})
            page.emulate_media(color_scheme=scheme)
            assert page.goto(path).status == (404 if path == "/nowhere" else 200), path
            assert page.get_attribute("html", "lang").startswith(language), path
            for width in (1280, 320):
                page.set_viewport_size({"width": width, "height": 800})
                faults += serious_faults(page) + keyboard_faults(page) if width == audited_width else []
                if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
                    faults.append((path, "too wide", language, width))
    return faults
