"""Email, through the server that EMAIL_URL names."""

import smtplib
import ssl

from django.core.mail import send_mail

from outbox.failures import Cause, Failure

# These mean that EMAIL_URL is wrong, so the message can go once that is mended.
_SIGN_IN_CODES = (530, 534, 535, 538)


def send_email(to: str, subject: str, body: str) -> None:
    try:
        send_mail(subject, body, None, [to])
    except smtplib.SMTPRecipientsRefused as error:
        raise _refused(next(iter(error.recipients.values()))[0]) from None
    except (smtplib.SMTPSenderRefused, smtplib.SMTPDataError) as error:
        raise _refused(error.smtp_code) from None
    except smtplib.SMTPResponseException as error:  # about the connection, and not this message
        raise Failure(Cause.MAIL_REFUSED, f"SMTP {error.smtp_code}") from None
    except ssl.SSLError:
        raise Failure(Cause.TLS) from None
    except OSError as error:
        raise Failure(Cause.TIMEOUT if isinstance(error, TimeoutError) else Cause.CONNECTION) from None
    except Exception as error:
        if status := getattr(error, "status_code", None):  # a provider's API refused it
            raise Failure(Cause.MAIL_REFUSED, f"HTTP {status}") from None
        raise


def _refused(code: int) -> Failure:
    return Failure(Cause.MAIL_REFUSED, f"SMTP {code}", permanent=code >= 500 and code not in _SIGN_IN_CODES)
