"""Files between servers. The sender uploads each one, as an Agent would, before it sends the line that carries it."""

from django.conf import settings
from django.core.files.storage import default_storage

from accounts.partners import Partnership
from agents.models import AgentKind
from calls.files.links import UPLOAD, path_for
from calls.files.uploads import begin_upload, check_quota_with_outsiders, too_large
from calls.models import FileState, Party, Status
from core.refusals import Refusal
from core.sizes import Json
from federation.partners import schemas
from federation.partners.client import Refused, ask, upload
from federation.partners.inbound import access_call, out_of_step


def offer_upload(*, partnership: Partnership, request: schemas.File) -> Json:
    """A file that is here already needs no second upload, so a retry adds nothing."""
    stays = Party.objects.filter(call_id=access_call(partnership, request.call).call_id, agent__kind=AgentKind.REMOTE)
    party = stays.select_related("agent__owner__organisation", "call").first()
    if party is None:
        raise out_of_step()
    owner = party.agent.owner
    same = owner.files.filter(agent=party.agent, name=request.name, media_type=request.media_type)
    if file := same.filter(sha256=request.sha256, state=FileState.STORED).first():
        return {"id": file.public_id, "path": None}
    if party.call.status != Status.CONNECTED:
        raise Refusal("call_ended", "That call is not open.")
    if request.size > settings.FILE_BYTES:
        raise too_large()
    check_quota_with_outsiders(partnership.organisation_id, request.size)
    file = begin_upload(owner=owner, agent=party.agent, name=request.name, media_type=request.media_type)
    return {"id": file.public_id, "path": path_for(file, UPLOAD, owner)}


def send_file(server: str, token: str, call: str, file: Json) -> str:
    """Gives its id on the other server. It needs no database."""
    described = {name: file[name] for name in ("name", "media_type", "size", "sha256")}
    offer = schemas.read_reply(schemas.Upload, ask(server, token, {"op": "file", "call": call, **described}))
    if offer.path:
        try:
            with default_storage.open(file["id"]) as stream:
                content = stream.read()
        except FileNotFoundError:
            raise Refused("FILE") from None
        upload(server, offer.path, content)
    return offer.id
