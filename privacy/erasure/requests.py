"""An admin erases a line, and the other organisations that hold it are asked to do the same."""

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.events import OPERATOR, lock_log, record_act, record_event
from accounts.models import Person
from accounts.people import lock_organisation
from calls.access import spoken_for_organisation
from calls.models import Cause, ErasureRequest, Kind, Line, RequestState
from core.checkpoints import scrub_log
from core.refusals import Refusal
from core.saving import save_fields
from privacy.erasure.lines import erase_lines
from privacy.leaving.event_renames import begin_clearing_searches, rename_at_once


def _check_admin(person: Person) -> None:
    if not person.is_admin:
        raise Refusal("forbidden", _("Only an admin may erase from the record. Ask one of yours."))


def access_erasable(admin: Person, line_id: str) -> Line:
    """A line or a private message of their organisation's record, even if it has been erased."""
    _check_admin(admin)
    ours = admin.organisation_id
    on_record = spoken_for_organisation(ours) | Q(kind=Kind.MESSAGE, written_for__organisation_id=ours)
    line = Line.objects.filter(on_record, public_id=line_id).select_related("call").first()
    if line is None:
        raise Refusal("not_found", _("Your organisation's record has no line of that id. Audit lists its lines."))
    return line


@transaction.atomic
def erase_line(*, by: Person, line_id: str) -> int:
    """Gives how many other organisations hold it still. Erasing a line again changes nothing."""
    line = access_erasable(by, line_id)
    holders = erase_lines(organisation_id=by.organisation_id, line_ids=[line.id], cause=Cause.ADMIN).get(line.id)
    if holders is None:
        return 0
    asked_before = set(ErasureRequest.objects.filter(line=line).values_list("holder_id", flat=True))
    to_ask = sorted(holders - asked_before)
    ErasureRequest.objects.bulk_create(
        ErasureRequest(line=line, asker_id=by.organisation_id, holder_id=holder) for holder in to_ask
    )
    for organisation_id in sorted([by.organisation_id, *to_ask]):
        lock_log(organisation_id)
    about = {"facts": {"line": line.public_id}, "call": line.call.public_id if line.call else None}
    record_act(by, "line.erased", line.public_id, **about)  # type: ignore[arg-type]
    for holder in to_ask:
        asking = {"subject": line.public_id, "organisation": by.organisation.name, **about}
        record_event(organisation_id=holder, actor=OPERATOR, kind="erasure.requested", **asking)  # type: ignore[arg-type]
    if begin_clearing_searches(by.organisation_id):
        transaction.on_commit(lambda: rename_at_once([by.organisation_id]), robust=True)
    transaction.on_commit(scrub_log, robust=True)
    return len(holders)


def requests_to(admin: Person) -> QuerySet[ErasureRequest]:
    _check_admin(admin)
    return ErasureRequest.objects.filter(holder_id=admin.organisation_id).select_related("asker", "line__call")


def requests_from(admin: Person) -> QuerySet[ErasureRequest]:
    """Of an outsider's line, a record does not show who else heard it. So only the request to its speaker is listed."""
    _check_admin(admin)
    known = Q(line__speaker__organisation=admin.organisation_id) | Q(line__speaker__organisation=F("holder"))
    return ErasureRequest.objects.filter(known, asker_id=admin.organisation_id).select_related("holder", "line__call")


@transaction.atomic
def answer_request(*, by: Person, request_id: str, accept: bool) -> ErasureRequest:
    """The same answer again changes nothing. A line can still be erased after a refusal."""
    lock_organisation(by.organisation_id)
    request = requests_to(by).filter(public_id=request_id).first()
    if request is None:
        raise Refusal("not_found", _("Your organisation has no such request. The Retention page lists them."))
    if request.state == (RequestState.ACCEPTED if accept else RequestState.REFUSED):
        return request
    if request.state != RequestState.OPEN:
        raise Refusal("already_decided", _("This request has been answered already. The first answer stands."))
    if accept:
        erase_line(by=by, line_id=request.line.public_id)
        request.refresh_from_db(fields=["state", "closed_at"])
    else:
        save_fields(request, state=RequestState.REFUSED, closed_at=timezone.now())
        record_act(by, "erasure.refused", request.line.public_id, organisation=request.asker.name)
    return request
