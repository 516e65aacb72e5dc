"""Kingfisher's rules for several hundred vendors' credentials.

Only its Scanner is used, which works offline. Its Validator and Revoker would send a finding to the vendor, and its
DetectionPolicy would let a line switch inspection off with a comment.
"""

import importlib.util
import logging
import re
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from typing import TYPE_CHECKING

from core.database import leave_quick_thread
from core.inspection.findings import API_KEY, PRIVATE_KEY, Finding
from core.inspection.placeholders import is_placeholder, is_stock_password, reads_as_words

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

logger = logging.getLogger(__name__)

WARM_SECONDS = 12  # within a tool call's 15
SCAN_SECONDS = 5

# Public ids are no secret. The others mark a whole URL, command or document, in which our rules mark just the secret.
_NOT_TAKEN = re.compile(
    r"-id(?:\.\d)?$|-pub(?:lic)?-|-uri$|-url$|connection-string|credentials$|gcp-service-account|\.curl-"
    r"|secret-yaml|\.jwt$"
)
_VENDOR = re.compile(r"\.(.+?)-(?:api|access|secret|token|key|client|personal|pat|oauth|app|auth|service|user|admin)\b")
_BEFORE_A_SPACE = re.compile(rb"[.,)](?!\S)")
_REST_OF_WORD = re.compile(r"[\w-]{0,500}={0,2}", re.ASCII)
_BLANKS = bytes.maketrans(b"?\0\1", b"  ?")

_scanner: Future["Scanner | None"] = Future()
_begun = threading.Lock()  # taken once and kept


def is_installed() -> bool:
    return importlib.util.find_spec("kingfisher_sdk") is not None


def is_warm() -> bool:
    return _scanner.done()


def warm() -> None:
    """Returns at once. Compiling the rules takes seconds, unless they are in the user's cache folder."""
    if _begun.acquire(blocking=False):
        threading.Thread(target=_build, name="kingfisher", daemon=True).start()


def _build() -> None:
    try:
        from kingfisher_sdk import Scanner

        _scanner.set_result(Scanner())
    except Exception as error:  # it has no build for this platform, or none for this processor
        logger.warning("Inspection runs on Switchboard's own rules alone, since Kingfisher did not load: %s", error)
        _scanner.set_result(None)


def find_vendors_keys(text: str) -> Iterator[Finding]:
    """Raises TimeoutError. It may wait for the rules, so hold no lock unless `is_warm`."""
    if not is_warm():
        warm()
        leave_quick_thread()
    if (scanner := _scanner.result(WARM_SECONDS)) is None:
        return
    for found in sorted(scanner.scan(_one_byte_each(text), timeout=SCAN_SECONDS), key=lambda each: each.rule_id):
        if not found.visible or (_NOT_TAKEN.search(found.rule_id) and not found.is_base64_encoded):
            continue
        if _is_example(found.captures.get("password"), found.secret):
            continue
        start, end = found.location["start_offset"], found.location["end_offset"]
        rest = _REST_OF_WORD.match(text, end)  # a rule of fixed length may stop short of a longer key's end
        yield Finding(_kind(found.rule_id, found.rule_name), start, rest.end() if rest else end)


def _one_byte_each(text: str) -> bytes:
    """Other characters than ASCII become spaces, so that Kingfisher's offsets in bytes are ours in characters."""
    data = text.replace("?", "\1").encode("ascii", "replace").translate(_BLANKS)
    data = data.replace(b"-----", b"     ")  # its rule for PEM is quadratic in first lines, and ours takes its place
    return _BEFORE_A_SPACE.sub(b" ", data)  # many of its rules miss a key that ends a sentence


def _is_example(password: str | None, secret: str) -> bool:
    if password:
        return is_stock_password(password)
    if "\n" in secret:  # a key file in Base64
        return False
    return is_placeholder(secret) or is_placeholder(secret[-24:]) or reads_as_words(secret[-40:])


def _kind(rule_id: str, description: str) -> str:
    """The rule's id says whose it is, and its description how they spell that."""
    if rule_id.endswith(".private-key"):
        return PRIVATE_KEY
    vendor = _VENDOR.search(rule_id)
    spelt = vendor and re.search(vendor[1].replace("-", ".?"), description, re.IGNORECASE)
    return f"a credential for {spelt[0]}" if spelt and spelt[0] not in ("generic", "curl") else API_KEY
