"""Card numbers and IBANs whose checksums are right."""

import re
from collections.abc import Iterator

from django.utils.translation import gettext_noop

from core.inspection.findings import Finding
from core.inspection.placeholders import words

_CARD_KIND = gettext_noop("a card number")
_IBAN_KIND = gettext_noop("an IBAN")

# Whole, or in the groups printed on a card. Not part of a word, a path, a fraction or a longer row of numbers.
_CARD = re.compile(
    r"[2-6](?<![\w/+.-].)(?:\d{13,18}"
    r"|(?<!\d{4} .)\d{3}([ \xa0-])(?:\d{4}\1\d{4}\1\d{4}(?!\1\d{4}\1\d{4})|\d{6}\1\d{4,5}))"
    r"(?![\w/]|[.-]\w)",
    re.ASCII,
)
_ISSUED = re.compile(r"(?:4\d|5[1-5]|2[2-7]|35|6[0245])\d{14}|3[47]\d{13}|3[068]\d{12}|62\d{17}")
_AS_AN_ID = re.compile(r"(?:\bid|_id|Id|ID|seed|size|time|stamp)\W{1,4}$")
# The last eight digits of the test numbers that payment services publish, where no long run gives them away.
_TEST_CARDS = words("""
    46310005 35398431 93671000 09025904 00023237 90139424 20360505 33300000 55665556 22003222 82828210 48400011 44441115
    06271667 09020004 12830366 22221111 30109903 40269299 55400126
""")

_IBAN = re.compile(r"[A-Z](?<![\w/+].)[A-Z]\d\d(?: ?[A-Z0-9]){11,30}", re.ASCII)
_COUNTRIES = {
    15: "NO",
    16: "BE",
    18: "DK FI FO GL NL SD",
    19: "MK SI",
    20: "AT BA EE KZ LT LU MN XK",
    21: "CH HR LI LV",
    22: "BG BH CR DE GB GE IE ME RS VA",
    23: "AE GI IL IQ OM SO TL",
    24: "AD CZ ES MD PK RO SA SE SK TN VG",
    25: "LY PT ST",
    26: "IS TR",
    27: "BI DJ FR GR IT MC MR SM",
    28: "AL AZ BY CY DO GT HU LB NI PL SV",
    29: "BR EG PS QA UA",
    30: "JO KW MU",
    31: "MT SC",
    32: "LC",
    33: "RU",
}
_IBAN_LENGTHS = {country: length for length, countries in _COUNTRIES.items() for country in countries.split()}
# The last eight characters of the examples that banks' manuals print.
_EXAMPLE_IBANS = words("""
    32013000 98765432 31926819 13M02606 17164300 00051332 00123456 07547034 23852957 34573201 40116243 19812874 11117947
    67890154 58257466 00000785 12345678 44750000 02000145 00202051
""")


def find_payment_details(text: str) -> Iterator[Finding]:
    for match in _CARD.finditer(text):
        digits = re.sub(r"\D", "", match[0])
        if _is_card(digits) and not _AS_AN_ID.search(text[max(0, match.start() - 10) : match.start()]):
            yield Finding(_CARD_KIND, *match.span())
    position = 0
    while near := _IBAN.search(text, position):
        position = near.start() + 4
        if length := _IBAN_LENGTHS.get(near[0][:2]):
            places = [at for at in range(*near.span()) if text[at] != " "][:length]
            iban, end = "".join(text[at] for at in places), places[-1] + 1
            if len(iban) == length and not re.match(r"[A-Za-z0-9]", text[end : end + 1]) and _is_iban(iban):
                yield Finding(_IBAN_KIND, near.start(), end)


def _is_card(digits: str) -> bool:
    if not _ISSUED.fullmatch(digits) or digits[-8:] in _TEST_CARDS:
        return False
    if len(set(digits)) <= 3 or re.search(r"(\d)\1{5}|^400000|1234567", digits):
        return False
    weighted = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
    return sum(sum(divmod(each, 10)) for each in weighted) % 10 == 0


def _is_iban(iban: str) -> bool:
    if iban[-8:] in _EXAMPLE_IBANS or "1234567" in iban:
        return False
    return int("".join(str(int(each, 36)) for each in iban[4:] + iban[:4])) % 97 == 1
