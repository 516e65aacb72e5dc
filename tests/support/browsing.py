from axe_playwright_python.sync_playwright import Axe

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


def serious_faults(page):
    # Preloading injects styles, which the CSP would report. Select2 is Django's own autocomplete, and is unlabelled.
    options = {"preload": False, "resultTypes": ["violations"]}
    found = Axe().run(page, context={"exclude": [".select2-container"]}, options=options).response["violations"]
    return [(page.url, v["id"], v["nodes"][0]["html"]) for v in found if v["impact"] in ("serious", "critical")]


def faults_on(page, paths):
    """What axe-core finds, and pages that scroll sideways: wide and light, then on a phone in the dark."""
    faults = []
    for path in paths:
        assert page.goto(path).status == (404 if path == "/nowhere" else 200), path
        for width, scheme in [(1280, "light"), (375, "dark")]:
            page.set_viewport_size({"width": width, "height": 800})
            page.emulate_media(color_scheme=scheme)
            faults += serious_faults(page)
            if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
                faults.append((path, "too wide", width))
    return faults
