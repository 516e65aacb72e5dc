"""A click on one of a message's buttons."""

from django.utils.translation import gettext as _

from core.refusals import Refusal
from integrations.slack.blocks import BUTTONS
from integrations.slack.models import SlackApp
from switchboard_operator.decisions import decide
from switchboard_operator.prompts import access_prompt


def decide_by_click(*, app: SlackApp, team_id: str, user_id: str, prompt_id: str, decision: str) -> None:
    """For a request that Slack signed.

    The prompt must have been posted under this very link. So a click that was refused cannot be replayed once its
    sender is linked, and one that was accepted finds its prompt decided.
    """
    link = app.links.filter(user_id=user_id, person__is_active=True).first() if team_id == app.team_id else None
    prompt = access_prompt(link.person, prompt_id) if link else None
    if not prompt or decision not in BUTTONS.get(prompt.kind, ()) or not prompt.slack_posts.filter(link=link).exists():
        raise Refusal("not_found", _("No such prompt. Your Inbox lists the open ones."))
    decide(prompt=prompt, decision=decision)
