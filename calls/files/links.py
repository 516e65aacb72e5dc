"""URLs that open one file, in one direction, for a short time, with no other credential."""

from dataclasses import astuple, dataclass

from django.conf import settings
from django.core.signing import BadSignature, SignatureExpired, TimestampSigner
from django.utils.translation import gettext as _

from accounts.models import Person
from agents.models import Agent, Binding
from calls.models import File
from core import limits
from core.refusals import Refusal
from core.tokens import keyed_hash

PATH = "/bytes/"
UPLOAD, DOWNLOAD = "PUT", "GET"

Holder = Binding | Agent | Person  # an Agent on its own is a guest


@dataclass(frozen=True)
class Link:
    file_id: str
    method: str
    holder_kind: str  # "app" for an Agent in one App, "guest" or "person"
    holder_id: str
    check: str  # changes with the holder's credential, so that Reconnect ends the link

    def holder(self) -> Holder:
        holder: Holder | None
        if self.holder_kind == "app":
            live = Binding.objects.filter(app__revoked_at=None, agent__retired_at=None, agent__suspended_at=None)
            holder = live.filter(id=self.holder_id).select_related("agent__owner").first()
        elif self.holder_kind == "guest":
            holder = Agent.objects.filter(id=self.holder_id, retired_at=None).first()
        else:
            holder = Person.objects.filter(id=self.holder_id, is_active=True).first()
        if holder is None or _check_for(holder) != self.check:
            raise Refusal("forbidden", _("This URL ended with a Reconnect or a Revoke. Ask for a new one."))
        return holder


def _check_for(holder: Holder) -> str:
    whose = holder.agent if isinstance(holder, Binding) else holder
    return keyed_hash("file holder", whose.token_digest if isinstance(whose, Agent) else whose.password)[:8]


def _signer() -> TimestampSigner:
    return TimestampSigner(key=keyed_hash("file links"), sep=".", fallback_keys=[])


def path_for(file: File, method: str, holder: Holder) -> str:
    kind = "app" if isinstance(holder, Binding) else "guest" if isinstance(holder, Agent) else "person"
    link = Link(file.public_id, method, kind, str(holder.id), _check_for(holder))
    return PATH + _signer().sign(".".join(astuple(link)))


def url_for(file: File, method: str, holder: Holder) -> str:
    return settings.SITE_URL + path_for(file, method, holder)


def read_link(path: str, method: str) -> Link:
    """It asks nothing of the database, so a server can call it before taking a request's body."""
    try:
        link = Link(*_signer().unsign(path.removeprefix(PATH), max_age=limits.FILE_URL_LIFE).split("."))
    except SignatureExpired:
        raise Refusal("forbidden", _("This URL lasted 15 minutes, and has expired. Ask for a new one.")) from None
    except BadSignature:
        raise Refusal("not_found", _("This is no file's URL. Use it exactly as it was given.")) from None
    if link.method != method:
        if link.method == UPLOAD:
            raise Refusal("wrong_method", _("This URL takes one PUT of the bytes, as from: curl -T FILE URL"))
        raise Refusal("wrong_method", _("This URL only downloads, as with: curl -o FILE URL"))
    return link
