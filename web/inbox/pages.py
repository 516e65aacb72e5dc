"""The Inbox's page, one prompt's page, and the list of missed calls."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.models import Person
from accounts.people import change_settings
from agents.identity import access_agent, agents_of
from agents.installations import apps_of, with_signed_out
from calls.access import calls_of, has_been_on_a_call
from calls.models import Call, Party, Status
from switchboard_operator.decisions import IN_BULK
from switchboard_operator.digest import digest_for, note_look
from switchboard_operator.owner_questions import questions_of
from switchboard_operator.prompts import access_prompt, headline, missed_calls
from web.agents.apps import install_recipes
from web.calls.prompts import with_unheard_agents
from web.calls.transcript import view_of, with_parties
from web.inbox.alerts import alerts_for
from web.inbox.bundles import Bundle, Standing, bundles_of, likeness_of, load, strangers_rings
from web.minutes.pages import sections_of
from web.views import action, is_in_place, page

_PAGE = 20
_GROUP_CALLS = 50  # looked at for an "everyone" card
_OF_THE_REST = 5  # "everyone" cards, open calls and missed calls


def _prompts_context(person: Person, query: Mapping[str, Any], refused_id: str | None) -> dict[str, Any]:
    """`like` names a prompt, open or not, whose bundle is gone through one by one."""
    bundles, like = bundles_of(person), query.get("like")
    example = person.prompts.select_related("asker").filter(public_id=like, kind__in=IN_BULK).first() if like else None
    opened = bundles.get(likeness_of(example)) if example else None
    cards = opened.one_by_one() if opened else [card for bundle in bundles.values() for card in bundle.cards()]
    shown = Paginator(cards, _PAGE).get_page(query.get("page"))
    entries: list[Bundle] = list(shown)
    if refused_id and all(entry.ids != [refused_id] for entry in entries):  # what was typed must be shown again
        entries.insert(0, Bundle("", Standing.OWN, [refused_id]))
    load(person, [*entries, opened] if opened else entries)
    page_url = f"/?like={like}&page=" if opened else "/?page="
    return {
        "opened": opened if opened and opened.views else None,
        "own_entries": [entry for entry in entries if entry.views and entry.standing == Standing.OWN],
        "other_entries": [entry for entry in entries if entry.views and entry.standing != Standing.OWN],
        "total": sum(bundle.count for bundle in bundles.values()),
        "strangers": strangers_rings(list(bundles.values())),
        "page": shown,
        "page_url": page_url,
        "here": f"{page_url}{shown.number}" if opened or shown.number > 1 else "/",
    }


def _first_page_context(person: Person) -> dict[str, Any]:
    on_now = Party.objects.filter(agent__owner=person, left_at=None, call__status=Status.CONNECTED)
    calls = with_parties(calls_of(person).filter(id__in=on_now.values("call_id"))).order_by("-id")[:_OF_THE_REST]
    groups = on_now.values("call_id").filter(call__parties__left_at=None).annotate(size=Count("call__parties"))
    group_calls = with_parties(Call.objects.filter(id__in=groups.filter(size__gt=2).values("call_id")))
    group_views = [view_of(call, owner=person) for call in group_calls.order_by("-id")[:_GROUP_CALLS]]
    digest = digest_for(person, person.away_since) if person.away_since else None
    return {
        "sections": sections_of(digest, _OF_THE_REST) if digest else [],
        "alerts": alerts_for(person),
        "groups": with_unheard_agents(person, group_views)[:_OF_THE_REST],
        "open_calls": [view_of(call, owner=person) for call in calls],
        "missed": missed_calls(person).filter(created_at__gt=timezone.now() - timedelta(days=30))[:_OF_THE_REST],
        "checklist": checklist_of(person),
    }


def render_inbox(
    request: HttpRequest,
    person: Person,
    query: Mapping[str, Any],
    status: int = 200,
    refused: dict[str, str] | None = None,
) -> HttpResponse:
    context = _prompts_context(person, query, refused["id"] if refused else None)
    if context["here"] == "/":
        context |= _first_page_context(person)
    return render(request, "inbox/inbox.html", {**context, "refused": refused}, status=status)


@page
def inbox(request: HttpRequest, person: Person) -> HttpResponse:
    if not is_in_place(request):
        note_look(owner=person)
    return render_inbox(request, person, request.GET)


@page
def prompt(request: HttpRequest, person: Person, prompt_id: str) -> HttpResponse:
    """Where a notification leads."""
    found, bundle = access_prompt(person, prompt_id), Bundle("", Standing.OWN, [prompt_id])
    load(person, [bundle])
    context = {"prompt": found, "headline": headline(found), "bundle": bundle, "here": "/"}
    return render(request, "inbox/prompt.html", context)


@page
def missed(request: HttpRequest, person: Person) -> HttpResponse:
    shown = Paginator(missed_calls(person), _PAGE).get_page(request.GET.get("page"))
    return render(request, "inbox/missed_calls.html", {"page": shown})


@page
def questions(request: HttpRequest, person: Person, name: str) -> HttpResponse:
    agent = person.agents.filter(name=name).first() or access_agent(person, name)  # a retired one's too
    shown = Paginator(questions_of(agent), _PAGE).get_page(request.GET.get("page"))
    return render(request, "inbox/questions.html", {"agent": agent, "page": shown})


def checklist_of(person: Person) -> dict[str, Any] | None:
    if person.hid_checklist:
        return None
    organisation, agent_count = person.organisation, agents_of(person).count()
    used = apps_of(person).exclude(first_used_at=None)
    done = {
        "app": used.exclude(token_digest=None).exists()
        or any(not app.signed_out for app in with_signed_out(person, used)),
        "agent": agent_count > 0,
        "invite": agent_count > 1
        or person.contacts.exists()
        or organisation.invitations.exists()
        or organisation.people.count() > 1,
        "call": has_been_on_a_call(person),
    }
    return {"done": done, "count": sum(done.values()), "products": install_recipes()}


@action
def hide_checklist(request: HttpRequest, person: Person) -> HttpResponse:
    change_settings(person=person, hid_checklist=True)
    messages.success(request, _("The checklist is hidden. You can bring it back from Settings."))
    return redirect("inbox")


@action
def show_checklist(request: HttpRequest, person: Person) -> HttpResponse:
    change_settings(person=person, hid_checklist=False)
    return redirect("/#checklist")
