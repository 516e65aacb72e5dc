import json
import shlex
from dataclasses import dataclass

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from accounts.models import Person
from agents.installations import access_app, add_app, apps_of, mcp_url, revoke_app, with_signed_out
from agents.models import Product
from core import limits
from web.forms import refusals_on
from web.pages.base import action, form_page, page, posted, status_for_form


@dataclass
class Steps:
    product: Product
    before: str
    snippet: str
    after: str


def install_steps(token: str = "") -> list[Steps]:
    """With an App token the URL carries it. Without, each product signs in by itself."""
    url = mcp_url(token) if token else mcp_url()
    quoted, run = shlex.quote(url), _("Run this in a terminal:")
    hosted = _("This server must be reachable from the internet, over HTTPS.")
    steps = [
        (
            Product.CLAUDE_CODE,
            run,
            f"claude mcp add --transport http switchboard --scope user {quoted}",
            _("Then type /mcp in Claude Code, choose switchboard and sign in."),
        ),
        (Product.CODEX, run, f"codex mcp add switchboard --url {quoted}", _("Then run: codex mcp login switchboard")),
        (
            Product.CURSOR,
            _("Add this to ~/.cursor/mcp.json:"),
            json.dumps({"mcpServers": {"switchboard": {"url": url}}}),
            _("Then sign in from Cursor's MCP settings, or run: agent mcp login switchboard"),
        ),
        (
            Product.CLAUDE,
            _("Open Customize, Connectors, the plus sign, Add custom connector, and paste this URL.") + " " + hosted,
            url,
            _("Then choose Connect and sign in."),
        ),
        (
            Product.CHATGPT,
            _("Open Settings, Apps, Advanced settings, Developer mode, Create app, and paste this URL.") + " " + hosted,
            url,
            _("Choose OAuth and sign in. It needs a paid plan, and the menus' names may differ."),
        ),
        (
            Product.OTHER,
            _("This adds Switchboard to the AI apps that it finds on your computer:"),
            f"npx add-mcp {quoted} -g -n switchboard",
            _("Each app asks you to sign in when it first connects."),
        ),
    ]
    return [Steps(product, before, snippet, "" if token else after) for product, before, snippet, after in steps]


class AppForm(forms.Form):
    product = forms.ChoiceField(label=gettext_lazy("Product"), choices=Product.choices)
    name = forms.CharField(
        label=gettext_lazy("Name"),
        required=False,
        max_length=limits.NAME,
        help_text=gettext_lazy("To tell your Apps apart, such as “Work laptop”."),
    )


@form_page
def apps(request: HttpRequest, person: Person) -> HttpResponse:
    form = AppForm(posted(request))
    if form.is_valid():
        product = Product(form.cleaned_data["product"])
        with refusals_on(form):
            app, token = add_app(owner=person, name=form.cleaned_data["name"] or str(product.label), product=product)
            steps = next(each for each in install_steps(token) if each.product == product)
            # Rendered at once: a redirect would have to keep the token somewhere.
            return render(request, "pages/app_added.html", {"app": app, "steps": steps, "url": mcp_url(token)})
    listed = with_signed_out(person, apps_of(person).select_related("made_for"))
    context = {"form": form, "apps": listed, "products": install_steps()}
    return render(request, "pages/apps.html", context, status=status_for_form(request))


@action
def revoke(request: HttpRequest, person: Person, app_id: str) -> HttpResponse:
    app = access_app(person, app_id)
    revoke_app(app=app, by=person)
    messages.success(request, _("%(name)s can no longer reach Switchboard.") % {"name": app.name})
    return redirect("apps")


@page
def app_setup(request: HttpRequest, person: Person) -> HttpResponse:
    return render(request, "pages/app_setup.html", {"products": install_steps()})
