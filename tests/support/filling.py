"""Reads a page's forms and sends them as a browser would, with their own CSRF token and snapshot."""

from dataclasses import dataclass, field
from html.parser import HTMLParser
from urllib.parse import urldefrag, urljoin, urlsplit


@dataclass
class Form:
    http: object
    action: str
    page: str
    fields: dict = field(default_factory=dict)  # each name's list of values
    buttons: list = field(default_factory=list)

    def send(self, *, follow=False, **changes):
        """None leaves a field out, as for a box that is not ticked."""
        fields = {name: value for name, value in (self.fields | changes).items() if value is not None}
        return self.http.post(self.action, data=fields, follow_redirects=follow)

    def __getitem__(self, name):
        return self.fields[name][0].replace("\r\n", "\n")


class _Reader(HTMLParser):
    def __init__(self, http, response):
        super().__init__()
        self.http, self.url, self.forms = http, str(response.url), []
        self.form = self.select = self.textarea = None
        self.page = response.text
        self.feed(self.page)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        name, value = given.get("name"), given.get("value") or ""
        if tag == "form" and given.get("method", "").lower() == "post":
            self.form = Form(self.http, urldefrag(urljoin(self.url, given.get("action") or "")).url, self.page)
            self.forms.append(self.form)
        elif self.form is None:
            return
        elif tag == "option" and self.select:
            name, is_multiple = self.select
            if "selected" in given and is_multiple:
                self.form.fields[name].append(value)
            elif not is_multiple and ("selected" in given or not self.form.fields[name]):
                self.form.fields[name] = [value]
        elif not name or "__prefix__" in name or "disabled" in given or given.get("type") == "file":
            return
        elif tag == "button" or given.get("type") == "submit":
            self.form.buttons.append((name, value))
        elif tag == "select":
            self.select, self.form.fields[name] = (name, "multiple" in given), []
        elif tag == "textarea":
            self.textarea, self.form.fields[name] = name, [""]
        elif given.get("type") not in ("checkbox", "radio"):
            self.form.fields.setdefault(name, []).append(value)
        elif "checked" in given:
            self.form.fields.setdefault(name, []).append(value or "on")

    def handle_data(self, data):
        if self.textarea:
            self.form.fields[self.textarea] = [data.removeprefix("\n").replace("\n", "\r\n")]

    def handle_endtag(self, tag):
        if tag == "form":
            self.form = None
        elif tag in ("select", "textarea"):
            self.select = self.textarea = None


def form_in(http, response, ending="", having=None):
    """The last form whose address ends so, and that has this field or button. By default, the one for this page."""
    forms = [
        form
        for form in _Reader(http, response).forms
        if urlsplit(form.action).path.endswith(ending or response.url.path)
        and (having is None or having in form.fields or having in dict(form.buttons))
    ]
    assert forms, (str(response.url), ending, having, response.status_code)
    return forms[-1]


def form_on(pages, path, ending="", having=None):
    return form_in(pages.http, pages.get(path, follow_redirects=True), ending, having)
