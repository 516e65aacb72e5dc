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
