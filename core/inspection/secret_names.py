"""Which names, such as `DB_PASSWORD` or `apiKey`, say that their value is a secret."""

import itertools
import re

from django.utils.translation import gettext_noop

from core.inspection.findings import API_KEY, PASSWORD, SESSION, TOKEN
from core.inspection.placeholders import PIECE, words

SECRET = gettext_noop("a secret")
_SIGNATURE = gettext_noop("a signature")
BEARER = gettext_noop("a bearer token")
SOME_KEY = gettext_noop("a key")

_KINDS = {
    **dict.fromkeys(words("password passwd passphrase passcode pass pwd pw passwort kennwort contraseña"), PASSWORD),
    **dict.fromkeys(
        ["senha", "пароль", "密码", "密碼", "パスワード", "비밀번호", "mot de passe", "identified by"], PASSWORD
    ),
    **dict.fromkeys(words("secret credential credentials creds pepper psk"), SECRET),
    **dict.fromkeys(words("token authorization auth jwt pat 令牌 トークン"), TOKEN),
    **dict.fromkeys(words("session sessionid sessid sess sid cookie"), SESSION),
    **dict.fromkeys(words("signature sig hmac"), _SIGNATURE),
    **dict.fromkeys(words("apikey 密钥"), API_KEY),
    "bearer": BEARER,
    "key": SOME_KEY,
}
# Grouped by first letter, which halves the cost of a plain line.
KEYWORD = re.compile(
    "|".join(
        f"{first}(?:{'|'.join(word[1:] for word in group)})"
        for first, group in itertools.groupby(sorted(_KINDS, reverse=True), key=lambda word: word[0])
    )
)
_INSIDE_OTHER_WORDS = words("pass pw pat sid sig sess auth key")
_JOINED_TO = re.compile(r"(?:db|ssh|store|key|require|master|root|admin|user|smtp|o|secret|access|private|app|auth)$")
_NAME_BACKWARDS = re.compile(r"[\w.-]{0,40}(?: [A-Za-z]{1,20})?", re.ASCII)

# After the keyword, these say that the value is about the secret. Before it, that the token or key opens nothing.
ABOUT = words("""
    id ids hash hashed digest sha md checksum fingerprint thumbprint name names url uri endpoint path file dir type kind
    length len size count prefix suffix version arn ref field label header format pattern regex re chars algorithm alg
    method policy error message text help hint prompt expires expiry at time timeout ttl commit address user username
    class mode encoding uuid
""")
_OPENS_NOTHING = words("""
    page paging pagination next prev previous continuation cursor sync resume idempotency idempotence dedup dedupe cache
    public pub publishable site partition sort row object foreign routing socket websocket host lock request cancel
    change gpg pgp commit hashed
""")
_OPENS_SOMETHING = words("""
    api access secret private priv signing sign encryption encrypt crypto master license licence app application auth
    subscription account client shared preshared admin service server consumer deploy write functions hmac jwt aes role
""")


def name_before(text: str, at: int) -> str:
    """The name up to the keyword at `at`, with the word before it."""
    backwards = _NAME_BACKWARDS.match(text[max(0, at - 60) : at][::-1])
    return backwards[0][::-1] if backwards else ""


def kind_named(before: str, keyword: str, after: str) -> str | None:
    """The three are one name as it is written. None if it says that its value is no secret."""
    is_joined = before[-1:].isalpha() and (before[-1].isupper() or not keyword[0].isupper())
    keyword = keyword.replace("İ", "i").lower()
    if is_joined and keyword in _INSIDE_OTHER_WORDS and not _JOINED_TO.search(before.lower()):
        return None
    kind = _KINDS[keyword]
    earlier = [word.lower() for word in PIECE.findall(before)]
    later = {word.lower() for word in PIECE.findall(after)}
    if later & ABOUT and not (kind == SESSION and later == {"id"}):
        return None
    if later & _KINDS.keys() or "." in after:  # the last keyword of a name decides
        return None
    if kind == SOME_KEY and (is_joined or _OPENS_SOMETHING.intersection(earlier[-1:])):
        return API_KEY
    if kind in (TOKEN, SOME_KEY, _SIGNATURE) and _OPENS_NOTHING.intersection([*earlier[-2:], *later]):
        return TOKEN if earlier[-1:] in (["auth"], ["access"], ["api"]) else None
    if keyword == "sid" and earlier[-1:] not in ([], ["connect"], ["cookie"]):
        return None  # Twilio's and Windows's ids
    return kind
