"""Hostile values, the routes to send them to, and a client that sends what HTTP libraries refuse to."""

import asyncio
import json
import os
import random
import traceback
from dataclasses import dataclass, field, replace
from html.parser import HTMLParser
from urllib.parse import quote, unquote

from django.urls import URLResolver, get_resolver
from django.utils.regex_helper import normalize

from tests.support.in_process import loop

SEED = os.environ.get("FUZZ_SEED", "0")
ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "1"))

TEXTS = [
    *[
        "",
        " ",
        "x",
        "a\x00b",
        "\ud800",
        "é😀\u202e",
        "a\r\nb: c",
        "%",
        "%s{0}",
        "'\"\\<",
        "../..",
        "a" * 9000,
        "[" * 3000,
    ],
    *["-1", "0", "1.5", "²", "1e999", "nan", "9" * 30, "9" * 5000, "true", "null", "a@b", "@", ",", "a,1", "__"],
    *["http://[", "//[", "http://127.0.0.1:x/", "javascript:1", "0001-01-01T00:00+23:59", "9999-12-31T23:59-23:59"],
]
VALUES = [*TEXTS, None, True, -1, 0, 1.5, 2**63, 10**400, 1e308, [], [[]], [None], ["x"], [{}], {}, {"\ud800": {}}]
BODIES = [b"", b"\xff\xfe", b"{", b"[]", b"null", b'"x"', b"[" * 3000, b'{"a":' * 3000, b"9" * 5000, b"a=1&" * 2000]
_FORM, _JSON = "application/x-www-form-urlencoded", "application/json"
HEADERS = {
    "content-type": [
        *(
            f"{kind}; charset={name}"
            for kind in (_FORM, _JSON)
            for name in ("iso-8859-1", "utf-16", "utf-7", "hex", "\x00")
        ),
        *["multipart/form-data", "multipart/form-data; boundary=x", "multipart/form-data; boundary=é", "a; b*=c''%41"],
    ],
    "authorization": [
        "Bearer",
        "Bearer \x00",
        "Bearer é",
        "Basic",
        "Basic !",
        "Basic /w==",
        "Basic ADoA",
        "Basic eA==",
    ],
    "cookie": [
        f"{name}={value}" for name in ("sessionid", "csrftoken", "messages") for value in ("aaaa\x00aaaa", "é", '"')
    ],
    "content-length": ["x", "-1", "9" * 30],
    "accept": ["text/html;q=x", "a; b*=c''%41", "*/*; indent=x", "é"],
    "range": ["bytes=x", "bytes=9-1"],
    **dict.fromkeys(
        [
            "host",
            "origin",
            "referer",
            "accept-language",
            "user-agent",
            "x-forwarded-for",
            "x-csrftoken",
            "hx-request",
            "if-none-match",
            "if-modified-since",
            "content-encoding",
            "mcp-protocol-version",
            "mcp-session-id",
            "mcp-method",
            "mcp-name",
            "last-event-id",
        ],
        TEXTS,
    ),
}


def routes(resolver=None, prefix=""):
    """Each route of the URL configuration, as a format string and the names of its parameters."""
    for each in (resolver or get_resolver()).url_patterns:
        pattern = prefix + each.pattern.regex.pattern.removeprefix("^")
        if isinstance(each, URLResolver):
            yield from routes(each, pattern)
        else:
            template, names = normalize(pattern)[0]
            yield f"/{template}", names


def _bytes(text):
    return str(text).encode("utf-8", "surrogatepass")


def _encoded(fields):
    return "&".join(f"{quote(_bytes(name))}={quote(_bytes(value))}" for name, value in fields.items()).encode()


@dataclass
class Request:
    method: str
    path: str
    headers: dict = field(default_factory=dict)
    query: dict | bytes = field(default_factory=dict)
    form: dict | None = None
    json: object = None
    body: bytes | None = None

    def scope_and_body(self):
        kind, body = (_FORM, _encoded(self.form)) if self.form is not None else (_JSON, json.dumps(self.json).encode())
        body = self.body if self.body is not None else b"" if self.form is None and self.json is None else body
        headers = {"host": "127.0.0.1:8000", "content-type": kind, "content-length": len(body), **self.headers}
        scope = {
            "type": "websocket" if self.method == "WEBSOCKET" else "http",
            "method": self.method,
            "scheme": "http",
            "http_version": "1.1",
            "path": unquote(quote(_bytes(self.path))),
            "query_string": self.query if isinstance(self.query, bytes) else _encoded(self.query),
            "headers": [(name.encode(), _bytes(value)) for name, value in headers.items()],
            "client": ("127.0.0.1", 1),
            "server": ("127.0.0.1", 8000),
        }
        return scope, body


async def _exchange(request):
    from config.asgi import application

    (scope, body), inbox, sent = request.scope_and_body(), asyncio.Queue(), []
    inbox.put_nowait(
        {"type": "http.request", "body": body} if scope["type"] == "http" else {"type": "websocket.connect"}
    )

    async def send(message):
        sent.append(message)
        if scope["type"] == "websocket":
            inbox.put_nowait({"type": "websocket.disconnect", "code": 1000})
        elif message["type"] == "http.response.body" and not message.get("more_body"):
            inbox.put_nowait({"type": "http.disconnect"})

    await asyncio.wait_for(application(scope, inbox.get, send), 40)
    status = sent[0].get("status") or {"websocket.accept": 101, "websocket.close": 403}[sent[0]["type"]]
    return status, b"".join(message.get("body", b"") for message in sent).decode(errors="replace")


class Fuzzer:
    def __init__(self, caplog):
        self.random, self.caplog, self.failures, self.statuses = random.Random(SEED), caplog, {}, []

    def some(self, choices, count):
        return self.random.sample(choices, min(len(choices), count * ROUNDS))

    def send(self, request):
        """Notes a server error, an exception or a logged traceback, once for each place that raises it."""
        self.caplog.clear()
        try:
            status, text = asyncio.run_coroutine_threadsafe(_exchange(request), loop).result()
            errors = [record.exc_info[1] for record in self.caplog.records if record.exc_info]
        except Exception as error:
            status, text, errors = 500, "", [error]
        self.statuses.append(status)
        if errors:
            frames = traceback.extract_tb(errors[0].__traceback__)[-3:]
            places = " < ".join(f"{'/'.join(each.filename.split('/')[-2:])}:{each.lineno}" for each in frames[::-1])
            self._fail(f"{type(errors[0]).__name__} at {places}", request)
        elif status in (500, 503) or '"code":"unavailable"' in text:
            self._fail(f"{status} from {request.path[:60]!r}", request)
        return status, text

    def _fail(self, what, request):
        if what not in self.failures:
            self.failures[what] = _in_brief(request)
            print("Found:", what, self.failures[what], flush=True)  # with `-s`, a long run reports as it goes

    def vary_envelope(self, request, count):
        """The same request with one bad header, body, query string or method."""
        changes = [
            *(
                {"headers": request.headers | {name: value}}
                for name in HEADERS
                for value in self.some(HEADERS[name], 8)
            ),
            *({"body": body} for body in BODIES),
            *({"query": query} for query in (b"\xff", b"%ff=%", b"a=1&" * 2000, b"%00=1", b"a=%00&a=1")),
        ]
        if request.method != "WEBSOCKET":
            changes += [{"method": name} for name in ("HEAD", "OPTIONS", "PUT", "PATCH", "TRACE")]
        for change in self.some(changes, count):
            self.send(replace(request, **change))

    def vary_fields(self, request, part, count, more=()):
        """The same request with one field of its `query`, `form` or `json` spoiled, for each field in turn."""
        good = getattr(request, part)
        for spoiled in self.spoiled(good, count, VALUES if part == "json" else TEXTS):
            self.send(replace(request, **{part: spoiled}))
        for name in more:
            for value in self.some(TEXTS, 1):
                self.send(replace(request, **{part: good | {name: value}}))

    def spoiled(self, good, count, values=VALUES):
        if isinstance(good, list):
            yield from ([each["item"]] for item in good[:1] for each in self.spoiled({"item": item}, count, values))
        elif isinstance(good, dict):
            for name, value in good.items():
                for bad in ["a\x00b", *self.some(values, count), *self.spoiled(value, count, values)]:
                    yield good | {name: bad}

    def check(self):
        assert not self.failures, "\n".join(f"{what}\n    {request}" for what, request in self.failures.items())
        assert {200, 101} & set(self.statuses), "no request got past the door"


def _in_brief(value):
    if isinstance(value, Request):
        return ascii(_in_brief({name: part for name, part in vars(value).items() if part}))
    if isinstance(value, dict):
        return {name: _in_brief(each) for name, each in value.items()}
    return value[:60] if isinstance(value, str | bytes) else value


class Forms(HTMLParser):
    """The method, action and fields of each form on a page, and the query of each link."""

    def __init__(self, page):
        super().__init__()
        self.found, self.links, self._select = [], [], None
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "a" and given.get("href", "").startswith("?"):
            self.links.append(given["href"][1:])
        elif tag == "form":
            self.found.append((given.get("method", "get").upper(), given.get("action", ""), {}))
        elif self.found and tag == "option":
            fields = self.found[-1][2]
            if "selected" in given or not fields.get(self._select, True):
                fields[self._select] = given.get("value", "")
        elif (
            self.found
            and tag in ("input", "textarea", "select", "button")
            and "__prefix__" not in given.get("name", "__prefix__")
        ):
            self._select = given["name"]
            filler = {"email": "someone@example.com", "password": "a wrong password"}.get(given.get("type"), "text")
            self.found[-1][2].setdefault(given["name"], given.get("value") or (filler if "required" in given else ""))
