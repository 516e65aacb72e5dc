"""An organisation's one Slack app."""

import re
from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils.translation import gettext as _

from accounts.events import record_act
from accounts.models import Organisation, Person
from accounts.people import check_admin, lock_organisation
from core.rate_limits import count_against
from core.refusals import Refusal, invalid
from core.saving import save_fields
from core.secrets import decrypt, encrypt
from integrations.slack.client import identify
from integrations.slack.models import SlackApp
from integrations.slack.notifications import queue_waiting
from outbox.failures import Failure
from outbox.queue import forget

COMMAND = "/switchboard"


def app_of(organisation_id: int) -> SlackApp | None:
    return SlackApp.objects.filter(organisation_id=organisation_id).first()


def app_at(code: str) -> SlackApp | None:
    """By the organisation's code, which is in the address that Slack posts to."""
    return SlackApp.objects.filter(organisation__code=code).first() if code.isalnum() else None


def manifest_for(organisation: Organisation) -> dict[str, Any]:
    url = f"{settings.SITE_URL}/slack/{organisation.code}/"
    command = {"command": COMMAND, "url": url, "description": _("Link your Switchboard account")}
    return {
        "display_information": {"name": "Switchboard"},
        "features": {
            "app_home": {"messages_tab_enabled": True, "messages_tab_read_only_enabled": False},
            "bot_user": {"display_name": "Switchboard"},
            "slash_commands": [command],
        },
        "oauth_config": {"scopes": {"bot": ["chat:write", "commands", "im:write"]}},
        "settings": {"interactivity": {"is_enabled": True, "request_url": url}},
    }


def connect_slack(*, by: Person, token: str, signing_secret: str) -> None:
    """Also replaces the two secrets, and the links then stay. It waits for Slack, so call it outside a transaction."""
    check_admin(by)
    if not re.fullmatch(r"xoxb-[A-Za-z0-9-]{1,250}", token):
        raise invalid("token", _("must be the Bot User OAuth Token, which starts with xoxb-."))
    if not re.fullmatch(r"(?!xox|xapp-)[!-~]{8,250}", signing_secret):
        raise invalid("signing_secret", _("must be the Signing Secret, from the app's Basic Information."))
    count_against(f"slack:{by.organisation_id}", most=10, what=_("Too many tokens were tried."))
    try:
        team_id, team_name = identify(token)
    except Failure as failure:
        problem = _("could not be checked with Slack. %(why)s Nothing was saved. Check it, and try again.")
        raise invalid("token", problem % {"why": failure.explanation}) from None
    _save_app(by, team_id, team_name[:100], token, signing_secret)


@transaction.atomic
def _save_app(by: Person, team_id: str, team_name: str, token: str, signing_secret: str) -> None:
    lock_organisation(by.organisation_id)
    app = app_of(by.organisation_id)
    secrets = {"encrypted_token": encrypt(token), "encrypted_signing_secret": encrypt(signing_secret)}
    if app is None:
        app = SlackApp.objects.create(organisation=by.organisation, team_id=team_id, team_name=team_name, **secrets)
        record_act(by, "slack.connected", workspace=str(app), team=team_id)
    elif app.team_id != team_id:
        raise invalid("token", _("belongs to another workspace. Disconnect this one first."))
    elif (decrypt(app.encrypted_token), decrypt(app.encrypted_signing_secret)) != (token, signing_secret):
        save_fields(app, team_name=team_name, **secrets)
        record_act(by, "slack.secrets_replaced", workspace=str(app), team=team_id)
        queue_waiting(app)


@transaction.atomic
def disconnect_slack(*, by: Person, app_id: int) -> None:
    """Every link ends with it. It is named, so that a stale page cannot disconnect a later app."""
    check_admin(by)
    lock_organisation(by.organisation_id)
    app = app_of(by.organisation_id)
    if app is None or app.id != app_id:
        raise Refusal("not_found", _("That Slack app was disconnected already."))
    forget(*(link.destination for link in app.links.all()))
    app.delete()
    record_act(by, "slack.disconnected", workspace=str(app), team=app.team_id)
