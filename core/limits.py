"""Every fixed size, count and lifetime, in one place."""

from datetime import timedelta

TEXT = 8_000
GUIDANCE = 8_000
LABEL = 200  # a title, a purpose, an option, a key, an artifact's name
NAME = 100  # a person, an organisation, an App
AGENT_NAME = 40
ARTIFACT_BYTES = 256 * 1024
ARTIFACT_INLINE = 4_000
FILES_PER_LINE = 10
UNSENT_FILES_PER_OWNER = 1_000
FINDINGS = 50  # listed for one line; redaction takes them all
PICTURE_PIXELS = 25_000_000  # a larger picture gets no preview, since decoding takes four bytes for each
REPLY = 24_000
PAGE_BYTES = 10_000  # AI apps cut longer results, or move them to a file
CATCH_UP_BYTES = 8_000
BODY_BYTES = 2 * 1024 * 1024
FORM_ESCAPES = 200_000  # Python takes about 250 bytes to decode each %XX
JSON_DEPTH = 32
JSON_VALUES = 5_000  # in one request, since validating costs far more than parsing

TOOL_CALLS_A_MINUTE = 1_200
DEVICE_CODES_A_MINUTE = 15  # asked for from one address, and tried by one person
HOST_REPORTS = 50  # kept for an Agent
RINGS_AN_HOUR = 60
STRANGERS_A_DAY_UNVERIFIED = 10  # addresses that a new sign-up may ring before it verifies its email
PROMPTS_FOR_A_RING = 3  # in an hour, when a declined caller rings again
DECISIONS_AT_ONCE = 200
HELD_LINES = 50
OPEN_QUESTIONS = 20
QUESTION_OPTIONS = 10
AGENTS_PER_OWNER = 200
PARTIES = 16
PARKED_POLLS_PER_AGENT = 64  # each question that is waited on is one
SOCKETS_PER_PERSON = 20
WEBHOOKS_PER_PERSON = 20
PARTNERS = 100
PARTNER_RINGS_AN_HOUR = 600
PARTNER_CHANGES_A_MINUTE = 5  # restores and new tokens, which each go on the record
PARTNER_EVENTS_UNTAKEN = 1_000  # of ours, on one call
PARTNER_REQUESTS_A_MINUTE = 6_000
SERVICES = 20  # for an organisation
SEARCH_CPU_SECONDS = 2

GUESTS_PER_AGENT = 20
GUEST_REQUESTS_A_MINUTE = 600
GUEST_LARGE_REQUESTS_A_MINUTE = 30
GUEST_STATUS_LINES = 20  # on one task; any more are tasks of their own
GUEST_WAITS = 64  # streams and blocking sends at once, in each process
GUEST_STREAM_SECONDS = 300
GUEST_MESSAGES_WHILE_RINGING = 10
GUEST_INLINE_BYTES = 1024 * 1024  # of files in one task; in base64, and with an artifact, still under BODY_BYTES

INVITATION_MAILS_A_DAY = 500  # for an organisation
INVITATION_MAILS_A_DAY_NEW = 50
NEW_ORGANISATION = timedelta(days=7)
INVITATION_REPEATS_A_DAY = 2  # from one organisation to one mailbox
MAILS_TO_A_MAILBOX_A_DAY = 10  # of one kind, from everyone, to someone who may not have asked for them
EMAIL_LINKS_A_DAY = 5
EMAIL_LINKS_AN_HOUR_FOR_A_NETWORK = 100
EMAIL_LINK_LIFE = timedelta(days=3)
DOMAINS = 20
DNS_CHECKS_A_MINUTE = 10
DOMAIN_RECHECK = timedelta(hours=6)
DOMAIN_GRACE = timedelta(days=14)

ATTEMPT_LIFE = timedelta(minutes=15)
FILE_URL_LIFE = timedelta(minutes=15)
UNSENT_FILE_LIFE = timedelta(days=1)
PROMPT_LIFE = timedelta(hours=24)  # rings, held lines and questions alike
RETENTION_DELAY = timedelta(hours=24)  # before a shorter retention, or the end of a legal hold, erases anything
INVITATION_LIFE = timedelta(days=14)
OLD_SECRET_LIFE = timedelta(days=1)  # a webhook's, after a rotation
PARTNER_PATIENCE = timedelta(hours=24)  # without an answer from a partner's server, before its calls are given up
SERVICE_DEADLINE = timedelta(minutes=30)  # to answer one line
REPEAT_WINDOW = timedelta(seconds=30)
WORKING = timedelta(minutes=5)
PRESENCE = timedelta(seconds=90)
DOWN_AFTER = timedelta(minutes=10)
PRESENCE_WRITE = timedelta(seconds=30)
PING_SECONDS = 45  # between pings on a WebSocket: under the 60 that proxies let a connection be silent
PONG_SECONDS = 25  # to answer one, so that a frozen Monitor is dropped within PRESENCE
READ_AFTER_WAKE = timedelta(seconds=60)  # past this, a Monitor no longer counts as presence
WAIT_DEFAULT = 45
WAIT_DEFAULT_IN_CODEX = 25  # it interrupts a tool call at 30 seconds, to ask its model whether to wait on
WAIT_MOST = 50  # under the 60 seconds that most MCP clients give a tool call


OWNERS_RULES, ORGANISATIONS_RULES, RULE_EXCEPTIONS = 200, 500, 20


SERVICE_REPLY_SECONDS = 600  # a service that answers with a message, and no task, replies only once it has finished
