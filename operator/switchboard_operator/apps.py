from django.apps import AppConfig
from django.db.models.signals import post_save


class OperatorConfig(AppConfig):
    name = "switchboard_operator"
    label = "operator"

    def ready(self) -> None:
        from agents.models import AgentKind
        from calls.items import WAYS_OUT
        from calls.receipts import remote_lines_read
        from federation.guests import task_updates
        from federation.partners.events import tell_receipt
        from federation.services.conversations import note_item
        from integrations.webhooks.wakes import cover_new_agent
        from projects.changes import project_changed
        from switchboard_operator.calls.admission import ring_answered
        from switchboard_operator.owner_messages import tell_project_changed

        remote_lines_read.connect(tell_receipt)
        WAYS_OUT["guest"] = task_updates.follow
        ring_answered.connect(task_updates.say_what_waited)
        project_changed.connect(tell_project_changed)
        post_save.connect(cover_new_agent, sender="agents.Agent")
        WAYS_OUT[AgentKind.SERVICE] = note_item
