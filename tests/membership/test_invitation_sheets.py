"""Inviting from a pasted list, a CSV file or a workbook: the right people in the right roles, or a named cause."""

import base64
import csv
import io
import re
import zipfile

import openpyxl
import pytest

from accounts.models import Invitation, Person
from core.refusals import Refusal
from membership.invitations.sheets import read_sheet
from membership.invitations.uploads import read_upload
from tests.support.doors import PASSWORD, Pages
from tests.support.fuzzing import Forms

INVITE = "/admin/accounts/invitation/add/"
TEAM = [("zoe@müller.example", "Zoé Müller", "admin"), ("bob@example.com", "Bob Roy", "member")]
CLEAN = "Email,Name,Role\nzoe@müller.example,Zoé Müller,Admin\nbob@example.com,Bob Roy,\n"
FRENCH = (
    "Prénom;NOM;Rôle;Adresse e-mail\r\nZoé;Müller;Administratrice;ZOE@müller.example\r\nBob;Roy;membre;bob@example.com"
)
ROWS = list(csv.reader(CLEAN.splitlines()))


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(out := io.BytesIO())
    return out.getvalue()


def zipped(content):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("content.xml", content)
    return out.getvalue()


def read(content):
    return read_sheet(
        read_upload(content if isinstance(content, bytes) else content.encode()).text, default_role="member"
    )


def preview(owner, content):
    return owner.pages.submit(INVITE, files={"file": ("team", content)}, role="member").text


def send(owner, page, **changes):
    fields = next(fields for _, _, fields in Forms(page).found if "addresses" in fields)
    fields = {name: value for name, value in fields.items() if name not in ("file", "csrfmiddlewaretoken")}
    typed = re.search("<textarea.*?>\n(.*?)</textarea>", page, re.S)[1]
    button = re.search('name="send" value="(.*?)"', page)[1]
    return owner.pages.submit(INVITE, **fields | {"addresses": typed, "role": "member", "send": button} | changes).text


SAME = {
    "clean": CLEAN,
    "Excel's CSV UTF-8": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "Excel's Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "French Excel": f"sep=;\r\n{FRENCH}".encode("cp1252"),
    "a title and empty rows": "Staff email list, from hr@example.com\n,,\n"
    + CLEAN.upper()[:16]
    + "\n,,\n"
    + CLEAN[16:],
    "a comma in a title": "Nom, prénom;Email;Rôle\nZoé Müller;zoe@müller.example;Admin\nBob Roy;bob@example.com",
    "titles twice": CLEAN.replace("bob@", "Email,Name,Role\nbob@"),
    "quoted, with a manager": '"Manager email","Full name","E-mail","Role"\nx@example.com,"Zoé\nMüller",'
    "zoe@müller.example, admin \n,Bob Roy,bob@example.com,Member",
    "an unknown title": CLEAN.replace("Email", "Login"),
    "a workbook": workbook(Notes=[["Q3"]], Team=[["Team"], [], *([None, *row] for row in ROWS)]),
}


@pytest.mark.parametrize("variant", SAME)
def test_a_sheet_is_read_however_it_was_saved(variant):
    sheet = read(SAME[variant])

    assert [(email, row.invitee.name, row.invitee.role) for email, row in sheet.rows.items()] == TEAM
    assert sheet.problems == []


@pytest.mark.parametrize(
    "content",
    [
        "ada@example.com\nbob@example.com\n",
        "ADA@Example.com, bob@example.com; ada@example.com",
        " ada@example.com bob@example.com.",
        '"Lovelace, Ada" <ada@example.com>; Builder, Bob <mailto:bob@example.com>',
        "Email\nada@example.com, bob@example.com",
        "Staff email list, Q3\nName,Email\nAda,ada@example.com\nBob,bob@example.com",
        "Ada\tada@example.com\tSales\rBob\tbob@example.com\tOps",
    ],
)
def test_addresses_are_read_as_people_paste_them(content):
    sheet = read(content)

    assert (list(sheet.rows), sheet.problems) == (["ada@example.com", "bob@example.com"], [])


@pytest.mark.parametrize(
    ("content", "number", "cause"),
    [
        *((f"ada@example.com\n\n{row}", 3, "not an email") for row in ("bob", "bob@", "bob builder@example.com")),
        ("c@example.com, bob, d@example.com", 1, "not an email"),
        (CLEAN.encode() + b"\xa0", 2, "garbled"),  # one stray byte makes all of it look like Windows-1252
        (CLEAN.replace("Admin", "Engineer"), 2, "not a role"),
        (CLEAN + "bob@example.com,Bob,auditor", 4, "Row 3 gives this address another role"),
        ("Email,Role,Name\nada@example.com,admin,Lovelace, Ada", 2, "more cells"),
        ("Ada,ada@example.com,admin", 1, "may give a role"),
        ("ada@example.com\n" + CLEAN, 1, "above the row of titles"),
        (workbook(Team=[ROWS[0], [], [None, "Ada"], ROWS[1]]), 3, "no address"),
    ],
    ids=range(11),
)
def test_a_row_that_cannot_be_read_is_named_and_not_guessed_at(content, number, cause):
    (problem,) = read(content).problems

    assert problem.number == number and cause in problem.cause


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\x03", "neither CSV nor .xlsx"),
        (CLEAN.replace("é", "è").encode("mac-roman"), "CSV UTF-8"),
        (zipped("<office/>"), "neither CSV nor .xlsx"),
        (zipped(" " * 6_000_000), "too large"),
        (workbook(Paris=ROWS, Oslo=ROWS), "Paris, Oslo"),
        ("Name,Home email,Office email\nAda,a@example.com,b@example.com", "Several columns"),
        ("Email,Role,Rôle\na@example.com,admin,member", "mean the same"),
        ('Email,Name\na@example.com,"Ada\nb@example.com,Bob', "quotation mark in row 2"),
    ],
    ids=range(8),
)
def test_a_file_that_cannot_be_read_says_why(content, cause):
    with pytest.raises(Refusal, match=cause):
        read(content)


def test_a_workbook_invites_each_in_their_role_and_the_links_download_as_text(site, maya):
    page = preview(maya, workbook(Team=[*ROWS, ["eve@example.com", "@SUM(1)", "auditeur"]]))
    assert "has changed since its preview" in send(maya, page, role="admin") and not Invitation.objects.exists()

    sent = send(maya, preview(maya, workbook(Team=[*ROWS, ["eve@example.com", "@SUM(1)", "auditeur"]])))

    file = base64.b64decode(re.search('base64,(.*?)"', sent)[1]).decode("utf-8-sig")
    _, *rows = csv.reader(file.splitlines())
    assert [row[1:3] for row in rows] == [["Zoé Müller", "Admin"], ["Bob Roy", "Member"], ["'@SUM(1)", "Auditor"]]
    visitor = Pages(site)
    assert 'value="Zoé Müller"' in visitor.text(re.search("/join/.*", rows[0][3])[0])
    visitor.submit("/accounts/signup/", name="Zoé", password1=PASSWORD)
    assert visitor.get("/api/v1/me/").json()["role"] == "admin"


def test_the_preview_says_what_it_leaves_out_and_sends_no_half_list(maya, noor):
    Person.objects.filter(email=noor.email).update(is_active=False)
    rows = f"Name;Email;Équipe\nAda;ada@example.com;Ops\nBob;bob.mail.com;\n;{maya.email};\n;{noor.email};"

    page = maya.pages.submit(
        INVITE, files={"file": ("team.csv", rows.encode("cp1252"))}, role="member", send="ada@example.com"
    ).text

    assert "Row 3: <code>Bob;bob.mail.com;</code>" in page and "Ada;ada@example.com" in page
    assert "Not read: Équipe" in page and "Windows-1252" in page
    assert page.count("a member already") == page.count("was off-boarded") == 1
    assert not Invitation.objects.exists()
