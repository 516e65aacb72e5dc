from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from integrations.webhooks import endpoints
from integrations.webhooks.endpoints import access_webhook
from integrations.webhooks.models import WebhookEvent
from outbox.models import Outcome
from outbox.queue import last_attempts
from web.api.base import Route, Shape, documented, listing, page, read
from web.api.plumbing import has_full_access


class WebhookWanted(Shape):
    url = serializers.CharField()
    events = serializers.ListField(child=serializers.CharField(), help_text=f"Of {', '.join(WebhookEvent.values)}.")
    agent = serializers.CharField(
        required=False, allow_null=True, help_text="The name of one of your Agents. Leave it out for all of them."
    )


class Webhook(Shape):
    id = serializers.CharField(source="public_id")
    url = serializers.CharField(allow_null=True, help_text="Null unless the token's scope is `all`: it may hold a key.")
    host = serializers.CharField()
    events = serializers.ListField(child=serializers.CharField())
    agent = serializers.CharField(source="agent.name", allow_null=True)
    status = serializers.CharField(help_text="`active`; `failing` if its last attempt failed; `disabled` after a 410.")
    created_at = serializers.DateTimeField()


class WebhookWithoutUrl(Webhook):
    def to_representation(self, instance: object) -> dict[str, object]:
        return {**super().to_representation(instance), "url": None}


def _shape_for(request: Request) -> type[Webhook]:
    return Webhook if has_full_access(request) else WebhookWithoutUrl


class WebhookWithSecret(Webhook):
    secret = serializers.CharField(help_text="Shown only now.")


class Webhooks(Route):
    @listing("List webhooks", Webhook)
    def get(self, request: Request) -> Response:
        return page(request, endpoints.webhooks_of(self.person), _shape_for(request))

    @documented("Add a webhook", takes=WebhookWanted, gives=WebhookWithSecret, status=201)
    def post(self, request: Request) -> Response:
        webhook, secret = endpoints.create_webhook(owner=self.person, **read(WebhookWanted, request.data))
        return Response({**Webhook(webhook).data, "secret": secret}, 201)


class OneWebhook(Route):
    @documented("Read a webhook", gives=Webhook)
    def get(self, request: Request, id: str) -> Response:
        return Response(_shape_for(request)(access_webhook(self.person, id)).data)

    @documented("Change a webhook", takes=WebhookWanted, gives=Webhook)
    def patch(self, request: Request, id: str) -> Response:
        given = read(WebhookWanted, request.data, partial=True)
        return Response(Webhook(endpoints.change_webhook(webhook=access_webhook(self.person, id), **given)).data)

    @documented("Delete a webhook")
    def delete(self, request: Request, id: str) -> Response:
        endpoints.delete_webhook(webhook=access_webhook(self.person, id))
        return Response(status=204)


class Rotate(Route):
    @documented("Replace the secret of a webhook", gives=WebhookWithSecret)
    def post(self, request: Request, id: str) -> Response:
        webhook = access_webhook(self.person, id)
        return Response({**Webhook(webhook).data, "secret": endpoints.rotate_secret(webhook=webhook)})


class Enable(Route):
    @documented("Turn a webhook on again", gives=Webhook)
    def post(self, request: Request, id: str) -> Response:
        endpoints.enable_webhook(webhook=access_webhook(self.person, id))
        return Response(Webhook(access_webhook(self.person, id)).data)


class QueuedTest(Shape):
    message_id = serializers.CharField(help_text="Its `webhook-id` header, by which the attempts name it.")


class SendTest(Route):
    @documented("Send a test to a webhook", gives=QueuedTest, status=202)
    def post(self, request: Request, id: str) -> Response:
        return Response({"message_id": endpoints.send_test(webhook=access_webhook(self.person, id))}, 202)


class Attempt(Shape):
    at = serializers.DateTimeField()
    message_id = serializers.CharField()
    type = serializers.CharField(source="label")
    outcome = serializers.CharField(help_text=f"One of {', '.join(Outcome.values)}.")
    cause = serializers.CharField(help_text="A code, or empty if it was sent.")
    explanation = serializers.CharField()


class Attempts(Route):
    @listing("List the last attempts of a webhook", Attempt, paged=False)
    def get(self, request: Request, id: str) -> Response:
        attempts = last_attempts(access_webhook(self.person, id).destination)
        return Response({"results": Attempt(attempts, many=True).data, "next": None})
