"""Made-up credentials, placeholders and ordinary text for inspection. A model wrote these lists, and the rules too.

Every credential is generated, so that none is in the repository.
"""

import base64
import importlib.metadata
import re
import string
import textwrap
from pathlib import Path

from packaging.utils import canonicalize_name

_ALPHABETS = {
    "a": string.ascii_letters + string.digits,
    "A": string.ascii_uppercase + string.digits,
    "b": string.ascii_letters + string.digits + "+/",
    "d": string.digits,
    "h": "0123456789abcdef",
    "l": string.ascii_lowercase + string.digits,
    "L": string.ascii_letters,
    "p": string.ascii_letters + string.digits + "!@#%^*-_",
    "u": string.ascii_letters + string.digits + "-_",
    "z": string.ascii_uppercase + "234567",
}
_UUID = "<h8>-<h4>-4<h3>-a<h3>-<h12>"

# `<a36>` is 36 characters of alphabet a. These name themselves, wherever they stand.
KEYS = {
    "AWS key id": "AKIA<z16>",
    "AWS session key id": "ASIA<z16>",
    "GitHub classic": "ghp_<a36>",
    "GitHub app": "ghs_<a36>",
    "GitHub fine-grained": "github_pat_<a22>_<a59>",
    "GitLab": "glpat-<u20>",
    "GitLab trigger": "glptt-<h40>",
    "Google API": "AIza<u35>",
    "Google client secret": "GOCSPX-<u28>",
    "Google access": "ya29.<u120>",
    "Google refresh": "1//0<u90>",
    "Slack bot": "xoxb-<d12>-<d13>-<a24>",
    "Slack app": "xapp-1-A<A10>-<d13>-<h64>",
    "Stripe": "sk_live_<a99>",
    "Stripe webhook": "whsec_<a32>",
    "OpenAI": "sk-proj-<u120>",
    "Anthropic": "sk-ant-api03-<u93>AA",
    "OpenRouter": "sk-or-v1-<h64>",
    "Groq": "gsk_<a52>",
    "xAI": "xai-<a80>",
    "Perplexity": "pplx-<a48>",
    "Replicate": "r8_<a37>",
    "Hugging Face": "hf_<L34>",
    "npm": "npm_<a36>",
    "PyPI": "pypi-AgEIcHlwaS5vcmc<u80>",
    "RubyGems": "rubygems_<h48>",
    "Docker Hub": "dckr_pat_<a27>",
    "SendGrid": "SG.<u22>.<u43>",
    "Tailscale": "tskey-auth-k<a10>CNTRL-<a32>",
    "Vault": "hvs.<u95>",
    "DigitalOcean": "dop_v1_<h64>",
    "Shopify": "shpat_<h32>",
    "Databricks": "dapi<h32>",
    "Doppler": "dp.pt.<a43>",
    "Linear": "lin_api_<a40>",
    "Postman": "PMAK-<h24>-<h34>",
    "Pulumi": "pul-<h40>",
    "Grafana": "glsa_<a32>_<h8>",
    "Sentry": "sntryu_<h64>",
    "Supabase": "sbp_<h40>",
    "PlanetScale": "pscale_tkn_<a43>",
    "Notion": "ntn_<d11><a35>",
    "Telegram": "<d10>:AA<u33>",
    "age": "AGE-SECRET-KEY-1<A58>",
    "JWT": "eyJhbGciOiJIUzI1NiJ9.eyJ<u60>.<u43>",
}
PLACES = ["{}", "Try {}.", "née 密钥{}。", 'x = "{}"', "use `{}`, then tell me", "value: {}\nnext: 1", "(see {})"]

# Only their surroundings name these. The secret is between « and ».
NAMED = {
    "env password": "DB_HOST=db\nDB_PASSWORD=«<p18>»\nDB_PORT=5432",
    "chosen password": "export PGPASSWORD=«Winter<d4>!»",
    "env secret": "export JWT_SECRET='«<b43>=»'",
    "env key": "MAPS_KEY=«<h32>»",
    "Rails": "SECRET_KEY_BASE=«<h128>»",
    "Django": 'SECRET_KEY = "«<p20>(&<p28>»"',
    "Heroku": f"HEROKU_API_KEY=«{_UUID}»",
    "AWS secret": "aws_secret_access_key = «<b40>»",
    "AWS CSV": "deploy,«AKIA<z16>»,«<b40>»",
    "Dockerfile": "ENV API_TOKEN «<a32>»",
    "JSON": '{"client_id": "web", "client_secret": "«<u40>»", "scope": "all"}',
    "JSON in JSON": '"{\\"apiKey\\":\\"«<a32>»\\",\\"n\\":1}"',
    "YAML": "smtp:\n  password: «<a16>»\n  port: 587",
    "Kubernetes": "- name: SERVICE_TOKEN\n  value: «<a30>»",
    "TOML": 'signing_key = "«<h64>»"',
    "properties": "spring.datasource.password=«<a14>»",
    "XML": "<user>ci</user><password>«<p16>»</password>",
    "XML attribute": '<add key="ApiKey" value="«<h32>»" />',
    "Python": 'connect(user="app", password="«<p14>»")',
    "Python typed": 'api_key: str = "«<a32>»"',
    "Python environ": 'os.environ["AUTH_TOKEN"] = "«<h32>»"',
    "requests": 'get(url, auth=("ci", "«<a16>»"))',
    "JavaScript": "const accessToken = '«<u48>»';",
    "Go": 'secretKey := "«<a40>»"',
    "Go DSN": "app:«<a16>»@tcp(db:3306)/shop",
    "PHP": "define('DB_PASSWORD', '«<p16>»');",
    "Ruby": ":api_secret => '«<l32>»'",
    "Java": 'source.setPassword("«<p16>»");',
    "SQL": "CREATE USER app IDENTIFIED BY '«<p16>»';",
    "npmrc": f"//registry.test/:_authToken=«{_UUID}»",
    "netrc": "machine git.test login ci password «<a20>7»",
    "WireGuard": "PrivateKey = «<b43>=»",
    "TOTP": "otpauth://totp/ci?secret=«<z32>»&issuer=Acme",
    "header": "X-API-Key: «<a32>»",
    "bearer": "authorization: bearer «<u40>»",
    "token scheme": '{"Authorization": "Token «<h40>»"}',
    "Basic": "Authorization: Basic «<basic>»",
    "curl header": 'curl -H "Authorization: Bearer «<h32>»" https://api.test/v1',
    "curl user": "curl -u ci:«<a18>» https://api.test",
    "option": "deploy --token «<a28>» --force",
    "mysql": "mysql -u root -p«<a14>» shop",
    "cookie": "Cookie: theme=dark; sessionid=«<l32>»; lang=en",
    "other cookie": "Set-Cookie: remember_me=«<a40>»; Path=/; HttpOnly",
    "query": "https://api.test/me?access_token=«<u40>»&x=1",
    "signed URL": "https://files.test/a.zip?se=2030-01-01&sig=«<a43>%3D»",
    "URL": "postgres://app:«<a16>»@db.internal:5432/shop",
    "URL with @": "amqps://app:«<a6>@é<a6>»@queue.internal/",
    "MongoDB": "mongodb+srv://app:«<a16>»@cluster.internal/shop",
    "ADO.NET": "Server=db;User Id=sa;Password=«<p16>»;Encrypt=true",
    "Azure": "AccountName=shop;AccountKey=«<b86>==»;EndpointSuffix=core.windows.net",
    "Slack webhook": "https://hooks.slack.com/services/T<A8>/B<A10>/«<a24>»",
    "Discord webhook": "https://discord.com/api/webhooks/<d19>/«<u68>»",
    "prose": "The password for the staging database is «<a12>4».",
    "prose key": "Here is the API key: «<a32>», keep it safe",
    "Markdown": "**Token:** `«<a32>»`",
    "Chinese": "数据库密码：«<a14>»，别外传",
    "PEM": "key:\n«<pem>»\nThanks",
    "PEM in JSON": '{"private_key": "«<escaped pem>»\\n", "type": "service_account"}',
    "PEM cut short": "«<cut pem>»\nThat is all that I have.",
    "card": "Pay with «<card>», expiry 04/31",
    "card in groups": "Card: «<grouped card>» 04/31",
    "IBAN": "Send it to «<iban>».",
    "IBAN in groups": "IBAN «<grouped iban>» BIC COBADEFF",
}


def fill(template, random):
    def drawn(alphabet, length):
        return "".join(random.choices(_ALPHABETS[alphabet], k=int(length)))

    def pem():
        edge = "-----{} RSA PRIVATE" + " KEY-----"
        return "\n".join([edge.format("BEGIN"), *(drawn("b", 64) for _ in range(8)), "Qz7w==", edge.format("END")])

    def card():
        digits = random.choice(["4", "51", "55"]).ljust(2, "5") + drawn("d", 13)
        total = sum(sum(divmod(int(digit) * (2 - place % 2), 10)) for place, digit in enumerate(digits))
        return digits + str(-total % 10)

    def iban():
        account = drawn("d", 18)
        return f"DE{98 - int(account + '131400') % 97:02}{account}"

    made = {
        "pem": pem,
        "escaped pem": lambda: pem().replace("\n", "\\n"),
        "cut pem": lambda: pem().rpartition("\n")[0],
        "card": card,
        "grouped card": lambda: " ".join(textwrap.wrap(card(), 4)),
        "iban": iban,
        "grouped iban": lambda: " ".join(textwrap.wrap(iban(), 4)),
        "basic": lambda: base64.b64encode(f"ci:{drawn('a', 14)}".encode()).decode(),
    }
    template = re.sub(r"<([a-zA-Z])(\d+)>", lambda match: drawn(*match.groups()), template)
    return re.sub(f"<({'|'.join(made)})>", lambda match: made[match[1]](), template)


def credentials(random, each):
    """Gives (kind, text, the text as it should be once redacted)."""
    for number in range(each):
        keys = {kind: PLACES[number % len(PLACES)].format(f"«{key}»") for kind, key in KEYS.items()}
        for kind, template in (keys | NAMED).items():
            marked = fill(template, random)
            yield kind, re.sub("[«»]", "", marked), re.sub("«[^»]*»", "[redacted]", marked)


def placeholders(random):
    in_urls = "password [REDACTED] [redacted] %s $db_password ${DB_PASSWORD} <password> **** {password} pass secret"
    in_urls += " changeme postgres {{pw}} PASSWORD mypassword %(password)s xxx"
    assigned = "your-api-key-here <YOUR_KEY> ${API_KEY} $API_KEY changeme xxxxxxxxxxxxxxxx REPLACE_ME None"
    assigned += " /run/secrets/api_key os.environ['KEY'] process.env.API_KEY get_secret() 1234567890abcdef [redacted]"
    prefixes = {"ghp_": 36, "sk-": 48, "sk-ant-api03-": 40, "sk_live_": 24, "xoxb-": 30, "glpat-": 20, "AIza": 35}
    others = [
        "AKIA" + "X" * 16,
        "AKIA" + "IOSFODNN7EXAMPLE",
        "aws_secret_access_key = wJalrXUtnFEMI/K7MDENG/" + "bPxRfiCYEXAMPLEKEY",
        "xoxb-" + "your-bot-token",
        "sk-ant-" + "api03-put-the-real-key-in-this-place",
        "The file starts with -----BEGIN RSA PRIVATE" + " KEY----- followed by base64.",
        "-----BEGIN PRIVATE" + " KEY-----\nMIIEvQIBADANBg...\n-----END PRIVATE KEY-----",
        "https://hooks.slack.com/services/T00000000/B00000000/" + "X" * 24,
        "Authorization: Bearer <token>",
        "Authorization: Bearer YOUR_ACCESS_TOKEN",
        "Authorization: Basic " + base64.b64encode(b"user:password").decode(),
        "token: ${{ secrets.GITHUB_TOKEN }}",
        "curl -u user:password https://api.test",
        "docker run -u 1000:1000 app",
        "password = request.form.get('password')",
        "password: z.string().min(8),",
        "The password is required, and the token is refreshed hourly.",
        "The password is SHA-256 hashed. Tests pass: 120/120",
        '"password": "Enter your password"',
        "next_page_token=<a40>",
        "Idempotency-Key: <a32>",
        "cache_key = '<h32>'",
        "public_key: <b43>=",
        "password_hash = '<h64>'",
        "Fixed the token refresh in <h40>",
        f"session_id: {_UUID}",
        "integrity sha512-<b86>==",
        "http://localhost:8000/@maya",
        "4242 " * 4,
        "4" + "1" * 15,
        "5555" * 3 + "4444",
        "3782" + "82246310005",
        "DE89 3704 0044 " + "0532 0130 00",
        "GB82WEST" + "12345698765432",
    ]
    return [
        *(f"postgres://app:{each}@db/app" for each in in_urls.split()),
        *(f"{name}={each}" for each in assigned.split() for name in ("API_KEY", "DB_PASSWORD")),
        *(prefix + "x" * length for prefix, length in prefixes.items()),
        *(fill(each, random) for each in others),
    ]


def chunks(random, count):
    """1,000 characters each of the docs and source of the packages that the product runs on, at their pinned versions.

    Half mention a password, a secret or a token. Their own tests are left out, since those hold real private keys.
    """
    pinned = set(re.findall(r"(?m)^[\w-]+(?===)", (Path(__file__).parents[2] / "requirements.txt").read_text()))
    packages = [each for each in importlib.metadata.distributions() if canonicalize_name(each.name) in pinned]
    files = (Path(file.locate()) for each in packages for file in each.files if not {"test", "tests"} & {*file.parts})
    paths = sorted({path for path in files if path.suffix in (".py", ".md", ".rst") or path.name == "METADATA"})
    random.shuffle(paths)
    wanted = {True: count // 2, False: count // 2}
    for path in paths:
        text = path.read_text(errors="replace")
        pieces = [text[start : start + 1000] for start in range(0, len(text) - 500, 1000)]
        for piece in random.sample(pieces, min(20, len(pieces))):
            if wanted[mentions := bool(re.search("password|secret|token", piece.lower()))]:
                wanted[mentions] -= 1
                yield piece
        if not any(wanted.values()):
            return
