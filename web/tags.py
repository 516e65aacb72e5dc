"""Template helpers, loaded in every template."""

from typing import Any

from django import template
from django.templatetags.static import static
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString

from accounts.models import Person
from agents.models import Agent
from calls.models import OWED, Call, Line
from calls.shapes import shown_text
from membership.sign_in.models import Provider
from projects.projects import projects_led_by
from web.audit.names import Names
from web.calls.call_minutes import STATE_NAMES
from web.calls.shown_domains import ShownDomain, ShownDomains
from web.dates import day_and_month, day_or_time, is_past, when
from web.forms.wording import in_plain_words
from web.inbox.outcomes import outcome_of

register = template.Library()
register.filter(in_plain_words)
register.filter(day_and_month)
register.filter(when)
register.filter(day_or_time)
register.filter(is_past)
register.filter(shown_text)
register.filter("answer_given", outcome_of)


@register.simple_tag
def anyone_has_sso() -> bool:
    return Provider.objects.exists()


@register.simple_tag
def icon(name: str) -> SafeString:
    return format_html('<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>', static("web/icons.svg"), name)


@register.simple_tag(takes_context=True)
def current(context: dict[str, Any], *prefixes: str) -> str:
    """Marks the link to the part of the site that is being shown."""
    path = context["request"].path
    here = path == "/" if prefixes == ("/",) else path.startswith(prefixes)
    return SafeString('aria-current="page"') if here else ""


@register.simple_tag(takes_context=True)
def led_projects(context: Any) -> object:
    """Looked up once for a page, however many decisions it shows."""
    return vars(context["request"]).setdefault("led_projects", projects_led_by(context["request"].user))


@register.filter
def agent_name(address: str, beside: Agent | None = None) -> str:
    """Its whole address, if its name is also that of `beside`."""
    name = address.partition("@")[0]
    return address if beside and beside.name == name and beside.address != address else name


@register.filter
def named(addresses: str | list[str], names: Names) -> str:
    """In Audit: an address or email, or several, with whose it is."""
    return "; ".join(map(names.label, [addresses] if isinstance(addresses, str) else addresses))


@register.filter
def line_url(line: Line, call: Call | None = None) -> str:
    call = call or line.call
    return f"{reverse('call', args=[call.public_id])}?at={line.public_id}#{line.public_id}" if call else ""


@register.filter
def state_tone(state: str) -> str:
    tones = {
        "good": ("agreed", "done", "answered"),
        "bad": ("disputed", "declined", "unanswered"),
        "warn": ("proposed", *OWED),
    }
    return next((tone for tone, states in tones.items() if state in states), "")


@register.filter
def of(domains: ShownDomains, person: Person) -> ShownDomain:
    return domains.of(person)


@register.filter
def state_name(state: str) -> object:
    return STATE_NAMES.get(state, state)


@register.filter
def initial(name: str) -> str:
    return next((letter.upper() for letter in name if letter.isalnum()), "?")


@register.simple_tag
def live(part: str, url: str) -> SafeString:
    """The attributes of an element that fetches itself again from `url` whenever something changes."""
    return format_html('id="{}" data-live="{}"', part, url)
