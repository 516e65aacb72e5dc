"""Every form of every page, in an order in which each can be sent, and the scene that they need."""

import re
import time
from dataclasses import dataclass, field
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
from allauth.mfa.totp.internal.auth import format_hotp_value, hotp_value
from django.utils import timezone

from accounts.models import Domain, Invitation, Organisation, Person
from accounts.partners import Partnership
from agents.models import Agent, App
from agents.outsiders import add_outside_organisation
from calls.restores import check_for_restore, mark_as_restored
from integrations.webhooks.models import Webhook
from membership.emails.models import EmailLink
from membership.scim.models import ScimToken
from projects.models import Project
from switchboard_operator.models import Rule
from tests.support import providers
from tests.support.doors import PASSWORD, Pages
from tests.support.filling import form_in, form_on
from tests.support.in_process import eventually
from tests.support.notifications import PushService
from tests.support.oauth import CHALLENGE, Flow, register
from tests.support.slack import ADMIN_PAGE, SECRET, TOKEN


@dataclass
class Act:
    """A form on `page` whose address ends in `ending`. Sent from a second tab, it changes nothing unless it `adds`."""

    page: str
    ending: str = ""
    fields: dict = field(default_factory=dict)
    having: str | None = None
    adds: bool = False
    asks: dict | None = None  # sent first, for a preview or a confirmation
    who: str = "maya"
    before: object = None  # what the scene needs first


@dataclass
class Edit:
    """One tab sets `clash` to `theirs`, and `other` too. Stale tabs leave them alone, or set `clash` to `mine`."""

    page: str
    clash: str
    theirs: str
    mine: str
    other: dict = field(default_factory=dict)


def admin_action(model, row, action):
    return Act(f"/admin/{model}/", having="action", asks={"action": action, "_selected_action": row})


def add_a_rule(scene, route):
    scene.caller.owner.api("POST", route, action="attachment", who="anyone", effect="ask")


def code(step):
    """A code serves once, so each row takes the next that is still accepted."""

    def fields(scene):
        eventually(lambda: time.time() % 30 < 28)  # or the step could end on the way
        vars(scene).setdefault("secret", re.search("[A-Z2-7]{32}|$", scene.tab.page)[0])
        return {"code": format_hotp_value(hotp_value(scene.secret, int(time.time()) // 30 + step))}

    return fields


def ring_often(scene):
    app = scene.priya.add_app()
    for number in range(5):
        app.new_chat(f"ringer-{number}").ring(scene.caller)


def give_a_task(scene):
    for text in ("One", "Two"):
        scene.caller.say(text, kind="task", call_id=scene.things["call"], attention=scene.things["callee"])


def come_back(scene):
    Person.objects.update(away_since=timezone.now())


def turn_webhook_off(scene):
    Webhook.objects.update(disabled_at=timezone.now())
    scene.things["webhook"] = f"/settings/webhooks/{Webhook.objects.latest('id').public_id}/"


def publish_domain(scene):
    scene.name_server.publish(domain := Domain.objects.get(name="forms.example"))
    scene.things["domain"] = domain.code


def find_email_link(scene):
    scene.things["email_link"] = EmailLink.objects.get(person__email="ada@example.com").url


def ask_to_erase(scene):
    scene.priya.api("DELETE", f"audit/lines/{scene.priya.all('audit/lines/')[0]['id']}/")


def make_partner_link(scene):
    scene.things["partner_link"] = scene.priya.api("POST", "partners/")["link"]


def add_partner_elsewhere(scene):
    home = Organisation.objects.get(id=scene.things["acme"])
    elsewhere = {"partner": add_outside_organisation(home=home, name="Elsewhere"), "url": "http://127.0.0.1"}
    scene.things["partnership"] = Partnership.objects.create(organisation=home, **elsewhere).public_id


def send_slack_code(scene):
    owner = scene.caller.owner
    scene.slack.command(owner, scene.slack.code_for(owner), "UMAYA")


def lose_scim_maker(scene):
    ScimToken.objects.update(made_by=None)


def restore(scene):
    check_for_restore(), mark_as_restored()


def secure_noor(scene):
    providers.enrol(scene.noor.pages)
    scene.oidc.sign_in(scene.noor.pages, "noor", scene.noor.email)


def prove_domain(scene):
    providers.prove(scene.noor, "example.com")


CALL, AGENT, PROJECT = "/calls/{call}/", "/agents/planner/", "/admin/projects/project/{project}/change/"
PARTNERS = "/admin/accounts/partnership/"
RETENTION = "/admin/calls/erasurerequest/"
NEW_PASSWORD = {"password1": "another good password", "password2": "another good password"}
TABLE = [
    Edit(AGENT, "guidance", "Theirs,\r\nin two lines", "Mine", {"listed": None, "auto_answer": "my_agents"}),
    Edit("/settings/", "name", "Theirs", "Mine", {"cap_minutes": "7", "time_zone": "Europe/Paris"}),
    Edit(PROJECT, "plan", "Theirs", "Mine", {"policies": "No Fridays", "leads": "{noor}"}),
    Edit(PROJECT, "members-0-role", "Theirs", "Mine"),
    Edit("/admin/accounts/person/{noor}/change/", "role", "auditor", "admin"),
    Act(PROJECT, fields={"decision": "For good"}, adds=True),
    Act("/admin/projects/project/add/", fields={"name": "Second"}),
    Act("/admin/accounts/invitation/add/", asks={"addresses": "a@example.com"}, having="addresses", adds=True),
    Act("/", "/checklist/hide/"),
    Act("/settings/", "/checklist/show/"),
    Act("/", "/prompts/{question}/decide/", {"decision": "allow"}),
    Act("/", "/prompts/decide/", {"decision": "deny"}, before=ring_often),
    Act(CALL, "/everyone/", adds=True),
    Act(CALL, "/say/", {"text": "Hello"}, adds=True),
    Act(CALL, "/review/", {"review": "on"}),
    Act(CALL, "/minutes/", {"state": "agreed"}),
    Act(CALL, "/copy/", {"project": "Launch"}),
    Act("/minutes/", "/close/", before=give_a_task),
    Act("/settings/webhooks/{webhook}/", fields={"url": "http://127.0.0.1/moved"}, having="url"),
    Act("/", "/digest/dismiss/", before=come_back),
    Act(CALL, "/add/", {"to": "someone@zzzzzzzz.switchboard"}),
    Act("/calls/new/", fields={"agent": "planner", "to": "another@zzzzzzzz.switchboard"}),
    Act(CALL, "/hang-up/"),
    Act(AGENT, "/message/", {"text": "Hello"}, adds=True),
    Act(AGENT, "/stop-monitor/"),
    Act("/rules/", fields={"action": "attachment", "who": "outsiders", "effect": "ask"}, having="effect"),
    Act("/rules/", "/remove/", before=lambda scene: add_a_rule(scene, "consent-rules/")),
    Act("/", "/rule/", {"who": "my_organisation"}, before=lambda scene: scene.noor.agent("rang").ring(scene.caller)),
    Act("/admin/operator/rule/add/", fields={"action": "attachment", "who": "outsiders", "effect": "ask"}),
    admin_action("operator/rule", lambda: Rule.objects.get(owner=None).id, "remove"),
    Act("/device/?code={device_code}", fields={"name": "laptop", "refuse": None}),
    Act(AGENT, "/guests/", {"name": "Helpdesk"}, adds=True),
    Act(AGENT, "/revoke/"),
    Act("/agents/", fields={"name": "program"}, having="name", adds=True),
    Act("/contacts/", "/ask/", having="address"),
    Act("{invite_url}"),
    Act("/contacts/", "/auto-answer/", {"on": "true"}),
    Act("/contacts/", "/rotate/", adds=True),
    Act("/contacts/", "/block/"),
    Act("/contacts/", "/lift/"),
    Act("/contacts/", "/remove/"),
    Act("/contacts/", fields={"address": "{callee}"}),
    Act("/apps/", adds=True),
    Act("{consent}", "/authorize", {"action": "grant"}, adds=True),
    Act("/apps/", "/revoke/"),
    Act("/settings/", "/settings/tokens/", {"name": "Script"}, adds=True),
    Act("/settings/", "/revoke/"),
    Act("/settings/", "/push/", lambda scene: scene.push),
    Act("/settings/", "/push/stop/"),
    Act("/settings/webhooks/", fields={"url": "http://127.0.0.1/", "events": "call.ended"}, having="url", adds=True),
    Act("{webhook}", "/enable/", before=turn_webhook_off),
    Act("{webhook}", "/test/", adds=True),
    Act("{webhook}", "/rotate/", adds=True),
    Act("{webhook}", "/delete/"),
    Act(ADMIN_PAGE, "/connect/", {"token": TOKEN, "signing_secret": SECRET}),
    Act("/settings/", "/slack/begin/"),
    Act("/settings/slack/", "/cancel/"),
    Act("/settings/slack/", "/confirm/", before=send_slack_code),
    Act("/settings/slack/", "/unlink/"),
    Act(ADMIN_PAGE, "/disconnect/"),
    Act("/admin/accounts/partnership/", "/services/add/", {"name": "Booker", "card_url": "{card_url}"}),
    Act("/admin/accounts/partnership/", "/unregister/"),
    Act("/admin/accounts/domain/", "/claim/", {"domain": "forms.example"}),
    Act("/admin/accounts/domain/", "{domain}/check/", before=publish_domain),
    Act("/admin/accounts/domain/", "{domain}/remove/"),
    Act("/admin/accounts/domain/", "/scim/token/"),
    Act("/admin/accounts/domain/", "/scim/keep/", before=lose_scim_maker),
    Act("/admin/accounts/domain/", "/scim/revoke/"),
    Act(PARTNERS, "/links/", adds=True),
    Act(PARTNERS, "/withdraw/"),
    Act(PARTNERS, "/complete/", {"link": "{partner_link}"}, before=make_partner_link),
    Act(PARTNERS, "{partnership}/check/", before=add_partner_elsewhere, adds=True),
    Act(PARTNERS, "{partnership}/rotate/", adds=True),
    Act(PARTNERS, "{partnership}/end/"),
    Act(RETENTION, "/answer/", before=ask_to_erase),
    Act("/audit/lines/", "/erase/", adds=True),  # the page that it leads back to logs a read
    Act(RETENTION, "/resume/", before=restore),
    Act("/", "/restore/dismiss/"),
    Act(RETENTION, "/save/", asks={"retention_days": "30"}, having="retention_days"),
    Edit(RETENTION, "retention_days", "60", "90", {"legal_hold": "on"}),
    Act(AGENT, "/reconnect/", adds=True),
    Act(AGENT, "/retire/"),
    Edit("/admin/accounts/organisation/{acme}/change/", "name", "Theirs", "Mine", {"external_calls": "nobody"}),
    admin_action("agents/agent", "{tester}", "suspend"),
    admin_action("agents/agent", "{tester}", "resume"),
    admin_action("agents/app", "{app}", "revoke"),
    admin_action("accounts/invitation", lambda: Invitation.objects.latest("id").id, "withdraw"),
    Act(providers.ADMIN_PAGE, "/provider/", lambda scene: scene.oidc.register(scene.noor), before=prove_domain),
    Act(providers.ADMIN_PAGE, "/provider/test/", before=secure_noor),
    admin_action("accounts/person", "{noor}", "reset_two_factor"),
    admin_action("accounts/person", "{noor}", "unlink_sso"),
    Act(providers.ADMIN_PAGE, "/provider/remove/"),
    admin_action("accounts/person", "{noor}", "deactivate"),
    admin_action("accounts/person", "{noor}", "reactivate"),
    admin_action("accounts/person", "{noor}", "off_board"),
    admin_action("accounts/person", "{noor}", "erase"),
    Act("/accounts/signup/", fields={"name": "Ada", "email": "ada@example.com", "password1": PASSWORD}, who="ada"),
    Act("/accounts/reauthenticate/", fields={"password": PASSWORD}, who="ada"),
    Act("/settings/email/change/", fields={"email": "ada@example.org"}, who="ada", adds=True),
    Act("/settings/", "/cancel/", who="ada"),
    Act("/settings/", "/email/verify/", who="ada", adds=True),
    Act("{email_link}", who="ada", before=find_email_link),
    Act("/accounts/2fa/totp/activate/", fields=code(-1), who="ada", adds=True),
    Act("/accounts/2fa/recovery-codes/generate/", who="ada", adds=True),
    Act("/accounts/2fa/reauthenticate/", fields=code(0), who="ada"),
    Act("/settings/", "/logout/", who="ada"),
    Act("/accounts/login/", fields={"login": "ada@example.com", "password": PASSWORD}, having="login", who="ada"),
    Act("/accounts/2fa/authenticate/", fields=code(1), having="code", who="ada"),
    Act("/accounts/reauthenticate/", fields={"password": PASSWORD}, who="ada"),
    Act("/accounts/2fa/totp/deactivate/", who="ada"),
    Act("/accounts/password/change/", fields={"oldpassword": PASSWORD, **NEW_PASSWORD}, who="ada"),
    Act("/accounts/password/reset/", fields={"email": "ada@example.com"}, who="visitor", adds=True),
    Act("{reset_url}", fields=NEW_PASSWORD, who="visitor"),
    Act("/accounts/reauthenticate/", fields={"password": PASSWORD}, who="omar"),
    Act("/admin/accounts/organisation/leaving/delete/", fields={"code": "{borealis}"}, who="omar"),
    Act(providers.ADMIN_PAGE, "/requirements/", {"require_two_factor": "on"}),  # last, since it shuts Maya out
]


@pytest.fixture
def scene(
    site,
    slack,
    oidc,
    name_server,
    settings,
    mailoutbox,
    maya,
    noor,
    omar,
    priya,
    caller,
    peer,
    callee,
    third,
    group,
    scripted_service,
):
    settings.RATE_LIMITS = settings.ACCOUNT_RATE_LIMITS = False
    settings.EMAIL_IS_SET_UP, settings.PUSH_HOSTS = True, ["127.0.0.1"]
    settings.PRIVATE_HOSTS = ["127.0.0.1"]
    callee.say("Hello"), third.say("Hello")
    for owner in (omar, priya):
        owner.api("POST", f"calls/{group}/hear-everyone/")
    maya.api("POST", "projects/", name="Launch", members=[{"agent": "planner", "role": "Plans"}])
    third.talk(text="Yes", about=callee.say("Ship", kind="decision")["id"], state="agreed")
    callee.calls(omar.agent("helper"), call_id=group)
    site.http.post("/monitor/", json={"action": "start"}, headers={"authorization": f"Bearer {caller.token}"})
    client = {"client_id": register(site).json()["client_id"], "redirect_uri": Flow.redirect, "scope": "mcp"}
    pkce = {"response_type": "code", "code_challenge": CHALLENGE, "code_challenge_method": "S256"}
    push = PushService().subscribe(SimpleNamespace(pages=SimpleNamespace(submit=lambda path, **fields: fields)))

    class Things(dict):
        def __missing__(self, reset_url):
            return re.search(r"/accounts/password/reset/key/\S+", mailoutbox[-1].body)[0]

    things = Things(
        call=group,
        callee=callee.address,
        borealis=omar.code,
        card_url=scripted_service.card_url,
        question=caller.ask_user(question="May I?")["request_id"],
        project=Project.objects.get().id,
        noor=Person.objects.get(email=noor.email).id,
        acme=Person.objects.get(email=noor.email).organisation_id,
        tester=Agent.objects.get(name="tester").id,
        app=App.objects.get(public_id=peer.app.id).id,
        invite_url=priya.get("me/")["invite_url"],
        webhook=maya.api("POST", "webhooks/", url="http://127.0.0.1/first", events=["call.ended"])["id"],
        device_code=site.http.post("/identity/o/api/device/code", data={"client_id": "swb"}).json()["user_code"],
        consent="/identity/o/authorize?" + urlencode(client | pkce),
    )
    browsers = {"maya": maya.pages, "omar": omar.pages, "ada": Pages(site), "visitor": Pages(site)}
    return SimpleNamespace(
        **browsers,
        slack=slack,
        name_server=name_server,
        oidc=oidc,
        noor=noor,
        things=things,
        push=push,
        priya=priya,
        caller=caller,
        mail=mailoutbox,
    )


def filled(scene, fields):
    given = fields(scene) if callable(fields) else fields
    return {
        name: value() if callable(value) else value and value.format_map(scene.things) for name, value in given.items()
    }


def open_tab(scene, row):
    pages, page = getattr(scene, row.who), row.page.format_map(scene.things)
    form = form_on(pages, page, row.ending.format_map(scene.things), row.having)
    if row.asks:
        form = form_in(pages.http, form.send(**filled(scene, row.asks)), having=row.having)
    form.fields |= dict(reversed(form.buttons))
    return form
