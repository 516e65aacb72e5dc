"""Who may fetch a file: whoever uploaded it, and whoever can see a line that has it."""

from django.db.models import Exists, OuterRef, Q
from django.utils.translation import gettext as _

from accounts.models import Person
from agents.models import Agent
from calls.access import in_record, secrets_put_to, spoken_for_owner, visible_to_agent
from calls.models import File, FileState, Gate, Line, kept_by
from core.refusals import Refusal


def no_such_file() -> Refusal:
    # The same answer whether the file is someone else's or nobody's, so an id reveals nothing.
    return Refusal("not_found", _("No such file. Use an id from a line. An unsent file is deleted after a day."))


def not_uploaded(file: File) -> Refusal:
    message = _("File %(id)s has no bytes yet. PUT them to its `upload_url` first.") % {"id": file.public_id}
    return Refusal("invalid_argument", message)


def not_erased(organisation_id: int) -> Q:
    """Files that are on no line, or on one that this organisation has not erased."""
    lines = Line.objects.filter(attached=OuterRef("pk"))
    return Q(~Exists(lines)) | Q(Exists(lines.filter(kept_by(organisation_id))))


def _access(reader: Agent | Person, file_id: str, uploaded: Q, lines: Q) -> File:
    on_a_line = Exists(Line.objects.filter(lines, kept_by(reader.organisation_id), attached=OuterRef("pk")))
    uploaded = uploaded and uploaded & not_erased(reader.organisation_id)
    file = File.objects.filter(uploaded | Q(on_a_line), public_id=file_id).exclude(state=FileState.DISCARDED).first()
    if file is None:
        raise no_such_file()
    if file.state != FileState.STORED:
        raise not_uploaded(file)
    return file


def file_for_agent(agent: Agent, file_id: str) -> File:
    return _access(agent, file_id, Q(agent=agent), visible_to_agent(agent) & ~Q(gate=Gate.SECRET))


def _seen_by(owner: Person) -> Q:
    return spoken_for_owner(list(owner.agents.values_list("id", flat=True))) | secrets_put_to(owner)


def file_for_owner(owner: Person, file_id: str) -> File:
    return _access(owner, file_id, Q(owner=owner), _seen_by(owner))


def file_for_auditor(auditor: Person, file_id: str) -> File:
    """The caller has checked the role, and puts the reading on the record."""
    return _access(auditor, file_id, Q(), in_record(auditor.organisation_id))


def file_for_person(person: Person, file_id: str) -> File:
    """As an owner or as an auditor, for a URL that one of the two functions above has let them have."""
    lines = _seen_by(person) | in_record(person.organisation_id) if person.may_audit else _seen_by(person)
    return _access(person, file_id, Q(owner=person), lines)
