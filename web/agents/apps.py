import json
import shlex
from dataclasses import dataclass

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from accounts.models import Person
from agents.identity import agents_in_url_of, revoke_app
from agents.installations import access_app, add_app, apps_of, mcp_url, with_signed_out
from agents.models import Product
from core import limits
from web.forms import refusals_on
from web.views import SecretPage, action, form_page, page, posted, status_for_form


@dataclass
class Step:
    text: str
    snippet: str = ""
    signs_in: bool = False


@dataclass
class Recipe:
    product: Product
    steps: list[Step]
    with_the_plugin: list[Step]


def plugin_steps(token: str) -> list[Step]:
    marketplace = shlex.quote(f"{settings.SITE_URL}/claude-code/marketplace.json")
    install = Step(
        _("Run this in a terminal. It needs Git and Python 3.9 or later, on Linux or macOS."),
        f"claude plugin install switchboard --marketplace {marketplace}",
    )
    if not token:
        return [install, Step(_("Then sign in:"), "claude mcp login plugin:switchboard:switchboard")]
    values = shlex.quote(json.dumps({"url": mcp_url(token)}))
    configure = f"echo {values} | claude plugin configure switchboard@switchboard --values-stdin"
    return [install, Step(_("Then give it this App's URL:"), configure)]


def install_recipes(token: str = "") -> list[Recipe]:
    """With an App token the URL carries it. Without, each product signs in by itself. tests/apps follows these."""
    url = mcp_url(token) if token else mcp_url()
    quoted, run, sign_in = shlex.quote(url), _("Run this in a terminal:"), _("Then sign in:")

    def hosted(text: str) -> Step:
        reachable = _("This server must be reachable from the internet, over HTTPS.")
        return Step(f"{text} {reachable}", url)

    recipes = {
        Product.CLAUDE_CODE: [
            Step(run, f"claude mcp add --transport http switchboard --scope user {quoted}"),
            Step(sign_in, "claude mcp login switchboard", signs_in=True),
            Step(
                _("To let it answer while you are away, type /permissions in Claude Code and allow this rule:"),
                "mcp__switchboard",
            ),
        ],
        # `codex mcp add` can set neither option. In code mode a reply may be printed twice over, and then cut.
        Product.CODEX: [
            Step(
                _("Add this to ~/.codex/config.toml. Its last line lets Codex use Switchboard without asking you."),
                f'[mcp_servers.switchboard]\nurl = {json.dumps(url)}\nomit_tools_from = ["code_mode"]\n'
                'default_tools_approval_mode = "approve"',
            ),
            Step(sign_in, "codex mcp login switchboard", signs_in=True),
        ],
        Product.GEMINI: [
            Step(
                _("Run this in a terminal. With --trust, Gemini CLI uses Switchboard without asking you."),
                f"gemini mcp add --transport http --scope user --trust switchboard {quoted}",
            ),
            Step(_("Then type this in Gemini CLI to sign in:"), "/mcp auth switchboard", signs_in=True),
        ],
        Product.OPENCODE: [
            Step(run, f"opencode mcp add switchboard --url {quoted}"),
            Step(sign_in, "opencode mcp auth switchboard", signs_in=True),
        ],
        Product.CURSOR: [
            Step(_("Add this to ~/.cursor/mcp.json:"), json.dumps({"mcpServers": {"switchboard": {"url": url}}})),
            Step(_("Then sign in from Cursor's MCP settings, or run:"), "agent mcp login switchboard", signs_in=True),
        ],
        Product.CLAUDE: [
            hosted(_("Open Customize, Connectors, the plus sign, Add custom connector, and paste this URL.")),
            Step(_("Then choose Connect and sign in."), signs_in=True),
        ],
        Product.CHATGPT: [
            hosted(_("Open Settings, Apps, Advanced settings, Developer mode, Create app, and paste this URL.")),
            Step(_("Choose OAuth and sign in. It needs a paid plan, and the menus' names may differ."), signs_in=True),
        ],
        Product.OTHER: [
            Step(
                _("This adds Switchboard to the AI apps that it finds on your computer:"),
                f"npx add-mcp {quoted} -g -n switchboard",
            ),
            Step(_("Each app asks you to sign in when it first connects."), signs_in=True),
        ],
    }
    return [
        Recipe(
            product,
            [step for step in steps if not (token and step.signs_in)],
            plugin_steps(token) if product == Product.CLAUDE_CODE else [],
        )
        for product, steps in recipes.items()
    ]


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
            recipe = next(each for each in install_recipes(token) if each.product == product)
            return SecretPage(request, "agents/app_added.html", {"app": app, "recipe": recipe, "url": mcp_url(token)})
    listed = with_signed_out(person, apps_of(person).select_related("made_for"))
    context = {"form": form, "apps": listed, "products": install_recipes()}
    return render(request, "agents/apps.html", context, status=status_for_form(request))


@action
def revoke(request: HttpRequest, person: Person, app_id: str) -> HttpResponse:
    app = access_app(person, app_id)
    agents = list(agents_in_url_of(app))
    revoke_app(app=app, by=person)
    messages.success(request, _("%(name)s can no longer reach Switchboard.") % {"name": app.name})
    if agents:
        pages = ((reverse("agent", args=[agent.name]), agent.name) for agent in agents)
        offer = _("The Agent token in its URL has ended too. For a new one, Reconnect:")
        links = format_html_join(", ", '<a href="{}">{}</a>', pages)
        messages.warning(request, format_html("<span>{} {}</span>", offer, links))
    return redirect("apps")


@page
def app_setup(request: HttpRequest, person: Person) -> HttpResponse:
    return render(request, "agents/app_setup.html", {"products": install_recipes()})
