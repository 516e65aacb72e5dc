"""What an owner does in the browser: reads the Apps page, and allows an app that signs in."""

import html
import re


def snippets(page):
    """The texts that have a Copy button, in order."""
    return [html.unescape(text) for text in re.findall(r'<div class="copy"><code>(.*?)</code>', page, re.DOTALL)]


def sign_in_recipe(owner, product):
    section = re.search(rf'<details id="product-{product}".*?</details>', owner.pages.text("/apps/"), re.DOTALL)
    return snippets(section[0])


def token_recipe(owner, product):
    """Adds an App with a token."""
    added = owner.pages.submit("/apps/", product=product)
    assert added.status_code == 200, added.text
    return snippets(added.text)


def allow(owner, address):
    """Opens the address that an app gave the browser, presses Allow, and follows the redirect back to the app."""
    consent = owner.pages.get(address)
    form = next((form for form in consent.text.split("<form") if 'value="grant"' in form), None)
    assert form, f"{consent.status_code} at {consent.url}: {consent.text}"
    form = form.partition("</form>")[0]
    inputs = [dict(re.findall(r'(\w+)="([^"]*)"', tag)) for tag in re.findall(r"<input[^>]*>", form)]
    fields = [(each["name"], html.unescape(each.get("value", ""))) for each in inputs if each["type"] == "hidden"]
    data = {name: [value for other, value in fields if other == name] for name, _ in fields}
    action = re.match(r'[^>]*\baction="([^"]*)"', form)
    target = consent.url.join(html.unescape(action[1]) if action else "")
    back = owner.pages.http.post(target, data=data | {"action": "grant"})
    assert back.is_success, f"{back.status_code} at {back.url}: {back.text}"


def approved(app, tool, arguments, question, *keys):
    """The model calls a tool, and the owner answers the app's question."""
    app.model.begin_call(tool, arguments)
    app.terminal.expect(question)
    app.terminal.press(*keys)
    return app.model.next()
