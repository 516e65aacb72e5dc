"""The mail server, reached as notifications reach it."""

import contextlib
import smtplib
import ssl
from collections.abc import Iterator

from django.conf import settings
from django.core.mail import EmailMessage, get_connection
from django.utils.translation import gettext as _

from config.doctor.findings import TIMEOUT_SECONDS, Finding, failure, ok, quoted, warning
from core.origins import is_loopback


def check_mail(send_to: str | None) -> Iterator[Finding]:
    topic = _("Mail")
    if not settings.EMAIL_IS_SET_UP:
        advice = _("Set EMAIL_URL, such as smtp+tls://user:password@host:587.")
        if send_to:
            yield failure(topic, _("Not set up, so no test message was sent."), advice)
        elif settings.SITE_URL.startswith("https:"):
            yield warning(topic, _("Not set up, so nobody gets mail or can reset a password."), advice)
        else:
            yield ok(topic, _("Not used. For notifications and password resets by mail, set EMAIL_URL."))
        return
    server = f"{quoted(settings.EMAIL_HOST)}:{settings.EMAIL_PORT}"
    signs_in = bool(settings.EMAIL_HOST_USER and settings.EMAIL_HOST_PASSWORD)
    connection = get_connection(timeout=TIMEOUT_SECONDS)
    try:
        connection.open()
        if send_to:
            body = _("`switchboard doctor` sent this to test the mail settings.")
            EmailMessage(_("Switchboard: a test message"), body, to=[send_to], connection=connection).send()
    except OSError as error:
        yield _refused(topic, server, error)
        return
    finally:
        with contextlib.suppress(OSError):
            connection.close()
    if send_to:
        yield ok(topic, _("{server} accepted a test message for {to}.").format(server=server, to=send_to))
    else:
        text = _("Signed in to {server}.") if signs_in else _("Connected to {server}, without signing in.")
        yield ok(topic, text.format(server=server) + " " + _("To send a test message, add --send-to ADDRESS."))
    if not is_loopback(settings.EMAIL_HOST):
        if signs_in and not (settings.EMAIL_USE_TLS or settings.EMAIL_USE_SSL):
            advice = _("Begin EMAIL_URL with smtp+tls:// or smtp+ssl://.")
            yield warning(topic, _("The password travels in the clear."), advice)
        if settings.DEFAULT_FROM_EMAIL.rstrip(">").endswith("@localhost"):
            advice = _("Set SWITCHBOARD_EMAIL_FROM to an address that this mail server may send from.")
            yield warning(topic, _("The sender is at localhost, which most mail servers refuse."), advice)


def _refused(topic: str, server: str, error: OSError) -> Finding:
    cause = quoted(error)
    if isinstance(error, smtplib.SMTPResponseException):
        cause = f"SMTP {error.smtp_code}"  # the reply's words could repeat the credentials, encoded
    if isinstance(error, smtplib.SMTPAuthenticationError):
        text = _("{server} refused the user and password ({cause}).")
        advice = _("Correct them in EMAIL_URL, percent-encoding any punctuation.")
    elif isinstance(error, smtplib.SMTPSenderRefused | smtplib.SMTPRecipientsRefused | smtplib.SMTPDataError):
        text = _("{server} refused the test message ({cause}).")
        advice = _("Check the recipient, and that the user in EMAIL_URL may send from SWITCHBOARD_EMAIL_FROM.")
    elif isinstance(error, ssl.SSLCertVerificationError):
        text, cause = _("The certificate of {server} is not trusted ({cause})."), quoted(error.verify_message)
        advice = _("Use its certificate's host name in EMAIL_URL, or name a private authority in SSL_CERT_FILE.")
    else:
        text = _("{server} cannot be used ({cause}).")
        advice = _("Check the host, port and scheme in EMAIL_URL: smtp+tls:// suits port 587, and smtp+ssl:// 465.")
    return failure(topic, text.format(server=server, cause=cause), advice)
