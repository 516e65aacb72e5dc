from pathlib import Path
from urllib.parse import urlsplit

from csp.constants import NONE, SELF

from config import environment as env
from config.environment.file_storage import file_storage

BASE_DIR = Path(__file__).resolve().parent.parent

# Switchboard's own

SITE_URL_IS_SET = bool(env.site_url())
SITE_URL = env.site_url() or "http://127.0.0.1:8000"  # `serve` puts its real port here
REDIS_URL = env.redis_url()
SIGNUP = env.choice("SWITCHBOARD_SIGNUP", "open", "invite")
RATE_LIMITS = env.choice("SWITCHBOARD_RATE_LIMITS", "on", "off") == "on"
IS_DEMO = False  # `serve --demo` sets it
METRICS_TOKEN = env.text("SWITCHBOARD_METRICS_TOKEN")
FILE_BYTES = env.number("SWITCHBOARD_FILE_MB", 25, least=1) * 2**20
STORAGE_BYTES = env.number("SWITCHBOARD_STORAGE_GB", 5) * 2**30  # for each organisation
# On SQLite more threads add no throughput, only waiting for its one write lock.
DATABASE_THREADS = env.number("SWITCHBOARD_DATABASE_THREADS", 2, least=1) if env.text("DATABASE_URL") else 1

# Django

DEBUG = False
SECRET_KEY = env.secret_key()
ALLOWED_HOSTS = [urlsplit(SITE_URL).hostname or "", "localhost", "127.0.0.1", "[::1]"]
DATABASES = {"default": env.database(DATABASE_THREADS)}
STORAGES = {
    "default": file_storage(),
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
ROOT_URLCONF = "config.urls"
LANGUAGE_CODE = "en-gb"
LANGUAGES = [("en-gb", "English"), ("fr", "Français")]
LOCALE_PATHS = [BASE_DIR / "locale"]
TIME_ZONE = "UTC"

INSTALLED_APPS = [
    "config",
    "web",
    "mcp_gateway",
    "switchboard_operator",
    "calls",
    "projects",
    "agents",
    "accounts",
    "outbox",
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.forms",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.idp.oidc",
    "django_htmx",
    "rest_framework",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "web.middleware.LanguageAndEncodingMiddleware",
    "web.repeats.RepeatsMiddleware",
    "web.middleware.SessionsMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "web.middleware.PagesMiddleware",
    "web.membership.requirements.RequirementsMiddleware",
]

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [BASE_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "web.middleware.page_context",
            ],
            "builtins": ["django.templatetags.i18n", "django.templatetags.static", "web.tags"],
        },
    }
]
FORM_RENDERER = "web.forms.Renderer"

# Served from where they lie, so that no install has a collectstatic step.
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True

# Security

_HTTPS = SITE_URL.startswith("https:")
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = _HTTPS  # `config.asgi` knows that a proxy ends TLS
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if _HTTPS else 0
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]  # HSTS for a whole domain is not this service's to decide
ALLAUTH_TRUSTED_PROXY_COUNT = env.number("SWITCHBOARD_PROXIES", int(_HTTPS))
CSRF_FAILURE_VIEW = "web.views.form_expired"
CSRF_TRUSTED_ORIGINS = [SITE_URL] if SITE_URL_IS_SET else []
DATA_UPLOAD_MAX_MEMORY_SIZE = 2 * 1024 * 1024
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [SELF],
        "img-src": [SELF, "data:"],
        "base-uri": [NONE],
        "object-src": [NONE],
        "frame-ancestors": [NONE],
        "form-action": [SELF],
    }
}

# Signing in

SESSION_ENGINE = "accounts.sessions"
AUTH_USER_MODEL = "accounts.Person"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}"}
    for name in ("MinimumLengthValidator", "CommonPasswordValidator", "NumericPasswordValidator")
]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "inbox"
ACCOUNT_ADAPTER = "web.accounts.sign_up.AccountAdapter"
ACCOUNT_FORMS = {
    "signup": "web.accounts.sign_up.SignupForm",
    "login": "web.accounts.forms.SignIn",
    "reauthenticate": "web.accounts.forms.ConfirmPassword",
    "change_password": "web.accounts.forms.ChangePassword",
    "set_password": "web.accounts.forms.SetPassword",
    "reset_password": "web.accounts.forms.AskForReset",
    "reset_password_from_key": "web.accounts.forms.ResetPassword",
}
ACCOUNT_USER_MODEL_USERNAME_FIELD = None
ACCOUNT_LOGIN_METHODS = {"email"}
ACCOUNT_SIGNUP_FIELDS = ["email*", "password1*"]
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_LOGOUT_REDIRECT_URL = "account_login"
# A whole office shares one address. The limits for each account are allauth's own.
_OFFICE_LIMITS = {
    "signup": "120/m/ip",
    "login": "120/m/ip",
    "login_failed": "60/m/ip,5/300s/key",
    "reset_password": "20/m/ip,5/15m/key",  # allauth's 5 a minute would let anyone flood a mailbox
}
ACCOUNT_RATE_LIMITS: object = _OFFICE_LIMITS if RATE_LIMITS else False
ACCOUNT_EMAIL_UNKNOWN_ACCOUNTS = False
ACCOUNT_EMAIL_SUBJECT_PREFIX = "Switchboard: "
ACCOUNT_DEFAULT_HTTP_PROTOCOL = urlsplit(SITE_URL).scheme
SOCIALACCOUNT_ADAPTER = "membership.sign_in.transport.GuardedAdapter"
MFA_ADAPTER = "web.accounts.two_factor.TwoFactorAdapter"
MFA_FORMS = {
    "authenticate": "web.accounts.forms.SignInCode",
    "reauthenticate": "web.accounts.forms.ConfirmCode",
    "activate_totp": "web.accounts.forms.TurnOnTwoFactor",
    "deactivate_totp": "web.accounts.forms.TurnOffTwoFactor",
}
MFA_ALLOW_UNVERIFIED_EMAIL = True
MFA_TOTP_ISSUER = "Switchboard"
MFA_TOTP_TOLERANCE = 1

# Signing Apps in

IDP_OIDC_ADAPTER = "mcp_gateway.oauth.adapter.OAuthAdapter"
IDP_OIDC_DCR_ENABLED = True
IDP_OIDC_CIMD_ENABLED = False  # allauth would fetch inside transactions; mcp_gateway.oauth.clients fetches instead
IDP_OIDC_DCR_REQUIRES_INITIAL_ACCESS_TOKEN = False
IDP_OIDC_CIMD_ALLOWED_HOSTS = env.hosts("SWITCHBOARD_OAUTH_CLIENT_HOSTS", "") or ["*"]  # any public host
IDP_OIDC_SCOPE_CHOICES = [("mcp", "Use Switchboard's tools"), ("offline_access", "Stay signed in")]
IDP_OIDC_DEFAULT_SCOPES = ["mcp"]
IDP_OIDC_CIMD_DEFAULT_SCOPES = IDP_OIDC_DCR_DEFAULT_SCOPES = ["mcp", "offline_access"]
IDP_OIDC_REFRESH_TOKEN_EXPIRES_IN = 90 * 24 * 3600
# Hosted clients share a few addresses among all their users.
IDP_OIDC_RATE_LIMITS = {"client_registration": "60/m/ip", "cimd_fetch": "30/m/ip"} if RATE_LIMITS else False

# Reaching people

globals().update(env.email())
EMAIL_IS_SET_UP = bool(env.text("EMAIL_URL"))
EMAIL_TIMEOUT = 10
DEFAULT_FROM_EMAIL = env.email_from() or (
    f"Switchboard <switchboard@{urlsplit(SITE_URL).hostname if _HTTPS else 'localhost'}>"
)
PUSH_HOSTS = env.hosts(
    "SWITCHBOARD_PUSH_HOSTS",
    "fcm.googleapis.com jmt17.google.com .push.services.mozilla.com .push.apple.com .notify.windows.com",
)
PRIVATE_HOSTS = env.hosts("SWITCHBOARD_PRIVATE_HOSTS", "")
DNS_RESOLVER = env.dns_resolver()
DNS_RESOLVER_IS_ON = env.text("SWITCHBOARD_DNS_RESOLVER").lower() != "off"
SLACK_API_URL = env.text("SWITCHBOARD_SLACK_API_URL") or "https://slack.com/api/"

# The owner API

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "web.api.plumbing.PersonalTokenAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["web.api.plumbing.JsonObjectParser"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "web.api.plumbing.present_error",
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Switchboard owner API",
    "VERSION": "1",
    "SERVE_INCLUDE_SCHEMA": False,
    "COMPONENT_SPLIT_REQUEST": True,
    "POSTPROCESSING_HOOKS": [],
}

# Wake-ups and deadlines

CHANNEL_LAYERS = {
    "default": {
        "BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer",
        "CONFIG": {"hosts": [REDIS_URL], "prefix": "switchboard:"},
    }
    if REDIS_URL
    else {"BACKEND": "channels.layers.InMemoryChannelLayer"}
}
CACHES = {
    "default": {
        "BACKEND": "core.cache.SharedCache" if REDIS_URL else "django.core.cache.backends.locmem.LocMemCache",
        "LOCATION": REDIS_URL,
        "KEY_PREFIX": "switchboard",
        "OPTIONS": {"MAX_ENTRIES": 250_000},
    }
}

_FORMATTERS = {"text": "config.server.logs.TextFormatter", "json": "config.server.logs.JsonFormatter"}
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"redacting": {"()": _FORMATTERS[env.choice("SWITCHBOARD_LOG_FORMAT", *_FORMATTERS)]}},
    "filters": {"brief": {"()": "config.server.logs.BriefBadRequests"}},
    "handlers": {
        "stderr": {
            "class": "logging.StreamHandler",
            "formatter": "redacting",
            "filters": ["brief"],
        }
    },
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "switchboard.requests": {"level": env.choice("SWITCHBOARD_LOG_LEVEL", "warning", "info").upper()},
        "django": {"handlers": [], "level": "WARNING"},
        "django.request": {"level": "ERROR"},  # its warnings are every 404 and refusal, with the path
        "a2a": {"level": "CRITICAL"},  # it logs each bad request, with a traceback and what was sent
        # The hub reports an outage of Redis once. These would print a traceback every second of it.
        "channels_redis": {"level": "CRITICAL"},
        "celery.beat": {"level": "CRITICAL"},
        "celery.worker.consumer": {"level": "ERROR"},
    },
}
