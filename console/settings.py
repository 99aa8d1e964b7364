"""Every setting, read from the environment. docs/configuration.md describes them."""

import importlib.util
import ipaddress
import re
import secrets
import sys
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
import django_stubs_ext

from console import VERSION
from console.config import environment as env
from console.config import home
from console.errors import SettingError

HOME = home.prepare() if home.is_wanted() else home.locate()
DEMO = env.flag("MOORAGE_DEMO")
DEBUG = env.flag("MOORAGE_DEBUG")

SECRET_KEY = env.text("MOORAGE_SECRET_KEY")
if home.is_wanted() and not SECRET_KEY:
    SECRET_KEY = home.key(HOME / "secret.key", lambda: secrets.token_urlsafe(50))
# Blank means those in the file, which console.crypto.sealing reads.
ENCRYPTION_KEYS = env.words("MOORAGE_ENCRYPTION_KEYS")
ENCRYPTION_KEY_FILE = HOME / "encryption.key"


def _database() -> dict[str, Any]:
    url = env.text("MOORAGE_DATABASE_URL")
    if url and not url.startswith(("postgres://", "postgresql://", "sqlite:///")):
        raise SettingError("MOORAGE_DATABASE_URL must begin with postgresql:// or sqlite:///.")
    try:
        database = dict(dj_database_url.parse(url)) if url else {}
    except ValueError:
        raise SettingError("MOORAGE_DATABASE_URL is not a valid URL. Percent-encode its password.") from None
    if url.startswith("postgres"):
        if not importlib.util.find_spec("psycopg"):
            raise SettingError("PostgreSQL needs its driver. Install moorage[postgres].")
        # Keep-alives end the wait for a server that has vanished.
        options = {"connect_timeout": 10, "keepalives_idle": 30, "tcp_user_timeout": 60_000}
        options |= dj_database_url.parse(url).get("OPTIONS", {})
        # Such cursors outlive a transaction, and behind PgBouncer the next one may be on another connection.
        return {**database, "ENGINE": "console.db.postgresql", "OPTIONS": options, "DISABLE_SERVER_SIDE_CURSORS": True}
    # The log shrinks back to this size after a long reader, such as a backup, has made it grow.
    pragmas = f"PRAGMA synchronous=NORMAL; PRAGMA journal_size_limit={48 * 1024 * 1024}"
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": database.get("NAME") or HOME / "moorage.sqlite3",
        "OPTIONS": {"transaction_mode": "IMMEDIATE", "timeout": 60, "init_command": pragmas},
    }


DATABASES = {"default": _database() if home.is_wanted() else {}}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

BROKER_URL = env.text("MOORAGE_BROKER_URL")
"""Blank means the embedded broker."""
if BROKER_URL and not BROKER_URL.startswith(("redis://", "rediss://", "amqp://", "amqps://")):
    raise SettingError("MOORAGE_BROKER_URL must begin with redis://, rediss://, amqp:// or amqps://.")
try:
    _ = urlsplit(BROKER_URL).port
except ValueError:
    raise SettingError("MOORAGE_BROKER_URL is not a valid URL. Percent-encode its password.") from None
if BROKER_URL.startswith("redis") and not importlib.util.find_spec("redis"):
    raise SettingError("Redis needs its driver. Install moorage[redis].")


def most_watches(threads: int) -> int:
    """How many watches a web process with this many threads may serve at once.

    Each watch holds a thread, so some are kept for pages.
    """
    return max(0, threads - max(2, threads // 8))


WEB_PROCESSES = env.integer("MOORAGE_WEB_PROCESSES", 2)
WEB_THREADS = env.integer("MOORAGE_WEB_THREADS", 64, minimum=4)
MAX_WATCHES = env.integer("MOORAGE_MAX_WATCHES", most_watches(WEB_THREADS))
if most_watches(WEB_THREADS) < MAX_WATCHES:
    raise SettingError(
        f"With {WEB_THREADS} threads, MOORAGE_MAX_WATCHES can be at most {most_watches(WEB_THREADS)}. "
        "Raise MOORAGE_WEB_THREADS too."
    )
SYNC_WORKERS = env.integer("MOORAGE_SYNC_WORKERS", 4)
OPERATION_WORKERS = env.integer("MOORAGE_OPERATION_WORKERS", 16)

# Seconds that a cloud may take over one change before the operation needs attention.
OPERATION_TIMEOUT = env.integer("MOORAGE_OPERATION_TIMEOUT", 600)

APP_GRACE = timedelta(seconds=env.integer("MOORAGE_APP_GRACE", 60, minimum=0, maximum=86_400))
DEPLOYMENT_DEADLINE = timedelta(seconds=env.integer("MOORAGE_DEPLOYMENT_DEADLINE", 600, minimum=0, maximum=86_400))

METRICS_MAX_APPS = env.integer("MOORAGE_METRICS_MAX_APPS", 5000, minimum=0, maximum=100_000)

EVENT_RETENTION = timedelta(days=env.integer("MOORAGE_EVENT_RETENTION_DAYS", 7, maximum=36_500))
TASK_RETENTION = timedelta(days=env.integer("MOORAGE_TASK_RETENTION_DAYS", 14, maximum=36_500))
GONE_RETENTION = timedelta(days=env.integer("MOORAGE_GONE_RETENTION_DAYS", 90, maximum=36_500))
MESOS_MAX_BODY_BYTES = env.integer("MOORAGE_MESOS_MAX_BODY_MB", 1024) * 1024 * 1024

FRESHNESS_LIMIT = env.integer("MOORAGE_FRESHNESS_LIMIT", 600)

OIDC_ISSUER = "" if DEMO else env.text("MOORAGE_OIDC_ISSUER")
OIDC_CLIENT_ID = env.text("MOORAGE_OIDC_CLIENT_ID")
OIDC_CLIENT_SECRET = env.text("MOORAGE_OIDC_CLIENT_SECRET")
OIDC_SCOPES = env.words("MOORAGE_OIDC_SCOPES", "openid profile email")
OIDC_GROUPS_CLAIM = env.text("MOORAGE_OIDC_GROUPS_CLAIM", "groups")
# Split at commas alone, since a group's name may have spaces.
OIDC_GROUPS = {
    role: [group.strip() for group in env.text(f"MOORAGE_OIDC_{role.upper()}_GROUPS").split(",") if group.strip()]
    for role in ("admin", "operator", "viewer")
}
if OIDC_ISSUER and not (OIDC_CLIENT_ID and any(OIDC_GROUPS.values())):
    raise SettingError(
        "MOORAGE_OIDC_ISSUER also needs MOORAGE_OIDC_CLIENT_ID, and a group for at least one role, "
        "as in MOORAGE_OIDC_ADMIN_GROUPS."
    )

API_DISABLED = env.words("MOORAGE_API_DISABLED")
API_RATE = env.integer("MOORAGE_API_RATE", 6000)
DATA_UPLOAD_MAX_MEMORY_SIZE = 2 * 1024 * 1024
# Tokens, limits and errors are the business of console.api.base.
REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [],
    "DEFAULT_PERMISSION_CLASSES": [],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Moorage",
    "VERSION": VERSION,
    "COMPONENT_SPLIT_REQUEST": True,
    "PREPROCESSING_HOOKS": ["console.api.schema.without_disabled"],
    "POSTPROCESSING_HOOKS": [],
}

INSTALLED_APPS = [
    "console",
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
]
MIDDLEWARE = [
    "console.web.observing.observe",
    "console.web.proxies.find_client",
    "django.middleware.security.SecurityMiddleware",
    "console.web.middleware.content_security_policy",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "console.web.pacing.pace_pages",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "console.web.repeats.RepeatMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "console.web.middleware.PageMiddleware",
    "console.web.switcher.SwitcherMiddleware",
    "console.web.stamp_guard.StampMiddleware",
]
ROOT_URLCONF = "console.urls"
MESSAGE_STORAGE = "console.web.switcher.MessageStorage"

# The demo must not send its visitors to a real installation.
PUBLIC_URL = "" if DEMO else env.origin("MOORAGE_PUBLIC_URL")
# `moorage up` sets it for its processes. Messages link to it where nothing else says where the console is.
LISTENING_URL = env.text("MOORAGE_LISTENING_URL")
ALLOWED_HOSTS = env.words("MOORAGE_ALLOWED_HOSTS", "localhost 127.0.0.1 [::1]")
if PUBLIC_URL:
    ALLOWED_HOSTS.append(re.sub(r"^.*//|:\d+$", "", PUBLIC_URL))
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
try:
    TRUSTED_PROXIES = [
        ipaddress.ip_network(network, strict=False)
        for network in env.words("MOORAGE_TRUSTED_PROXIES", "127.0.0.0/8 ::1" if PUBLIC_URL else "")
    ]
except ValueError as _error:
    raise SettingError(f"MOORAGE_TRUSTED_PROXIES takes addresses and networks: {_error}.") from None
if PUBLIC_URL.startswith("https://"):
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_SSL_HOST = PUBLIC_URL.removeprefix("https://")
    # Traefik and Prometheus may call from beside the proxy, and a redirect would lose their token.
    SECURE_REDIRECT_EXEMPT = [r"^api/(?!docs/)", r"^(healthz|readyz|metrics|version)\b"]
    SECURE_HSTS_SECONDS = 365 * 86_400
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = env.flag("MOORAGE_HSTS_SUBDOMAINS", True)
# Cookies know no ports, so the demo would otherwise sign people out of a real installation on the same host.
SESSION_COOKIE_NAME = "moorage_demo_session" if DEMO else "moorage_session"
CSRF_COOKIE_NAME = "moorage_demo_csrf" if DEMO else "csrftoken"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # A checkout keeps templates beside the package; the wheel carries them inside it.
        "DIRS": [folder for folder in [Path(__file__).parent.with_name("templates")] if (folder / "frames").is_dir()],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "console.web.switcher.page_words",
            ],
            "builtins": ["console.templatetags.values", "console.templatetags.frames", "console.templatetags.offers"],
        },
    }
]
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True

AUTH_USER_MODEL = "console.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = "/login/"
LOGIN_REDIRECT_URL = "/"
LOGOUT_REDIRECT_URL = "/login/"

TIME_ZONE = "UTC"
USE_I18N = False

_log_format = env.choice("MOORAGE_LOG_FORMAT", ("text", "json") if sys.stderr.isatty() else ("json", "text"))
LOGGING: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "text": {"()": "console.config.logs.TextFormatter"},
        "json": {"()": "console.config.logs.JsonFormatter"},
    },
    "filters": {"faults": {"()": "console.config.logs.FaultsOnly"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": _log_format}},
    # The level is ours alone: below WARNING, libraries log requests with their credentials.
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "console": {"level": env.choice("MOORAGE_LOG_LEVEL", ("WARNING", "ERROR", "INFO"))},
        "django": {"handlers": [], "level": "ERROR"},
        "django.request": {"filters": ["faults"]},
    },
}

# Lets `ModelAdmin[Task]` and its like be written at run time.
django_stubs_ext.monkeypatch()
