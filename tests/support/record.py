"""Reading, verifying and tampering with an organisation's record."""

import csv
import html
import io
import re

from django.conf import settings
from django.db import connection

from accounts.keyring import rewrap
from accounts.models import Organisation
from calls.verification import verify_organisation


def found(auditor, query=""):
    return [row["text"] for row in auditor.all(f"audit/lines/?{query}")]


def exported(auditor, route):
    return list(csv.DictReader(io.StringIO(auditor.request("GET", route).content.decode("utf-8-sig"), newline="")))


def run(statements):
    with connection.cursor() as cursor:
        for statement in statements.split("; "):
            cursor.execute(statement)


def findings(owner):
    return [each.text for each in verify_organisation(Organisation.objects.get(code=owner.code))]


def on_page(owner):
    """Each finding, with its link."""
    response = owner.pages.submit("/audit/")
    assert response.status_code == 200
    form = response.text.partition('id="verify"')[2].partition("</form>")[0]
    return {html.unescape(text): url for url, text in re.findall(r'<li><a href="(.*?)">(.*?)</a>', form)}


def new_seal_key():
    rewrap(current=settings.SECRET_KEY, under=[settings.SECRET_KEY], new_seal_key=True)


def sentences(admin):
    return [event["text"] for event in admin.all("audit/events/")]
