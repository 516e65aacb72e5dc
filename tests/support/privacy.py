"""Erasing, exporting and deleting, through the admin pages."""

import io
import zipfile

from accounts.models import Organisation, Person
from privacy.leaving.pseudonyms import pseudonym_of
from tests.support.admin import act, pk
from tests.support.doors import PASSWORD

ERASED = "[Erased from your organisation's record.]"
LEAVING = "/admin/accounts/organisation/leaving/"
EXPORT, DELETE = f"{LEAVING}export.zip", f"{LEAVING}delete/"


def exported(admin):
    archive = zipfile.ZipFile(io.BytesIO(admin.pages.get(EXPORT).content))
    return {name: archive.read(name).decode() for name in archive.namelist()}


def delete(admin):
    admin.pages.submit("/accounts/reauthenticate/", password=PASSWORD)
    return admin.pages.submit(DELETE, code=admin.code)


def erase(admin, leaver):
    """Gives the pseudonym."""
    person_id = pk(Person, email=leaver.email)
    act(admin, Person, "off_board", person_id)
    assert "Erased, and now known as" in act(admin, Person, "erase", person_id).text
    return pseudonym_of(person_id)


def hold(owner, on):
    Organisation.objects.filter(code=owner.code).update(legal_hold=on)
