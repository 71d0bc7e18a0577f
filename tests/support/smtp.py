"""A mail server as strict as QQ's: TLS, a login, and the login as the sender.

with smtp_server(tmp_path) as mailbox:
    config = {"mail": mailbox.settings}  # and mailbox.environment, to trust its certificate
    ...
    assert "crashed" in mailbox.messages[0]["Subject"]
"""

import email
import email.policy
import ssl
from contextlib import contextmanager
from pathlib import Path

import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import SMTP, AuthResult

from tests.support.servers import free_port

LOGIN = "alerts@example.com"
PASSWORD = "0123authcode"


class Mailbox:
    def __init__(self, port, authority_file, has_tls):
        self.messages = []
        self.environment = {"SSL_CERT_FILE": str(authority_file)}
        self.settings = {"host": "127.0.0.1", "port": port, "to": ["team@example.com"]}
        if has_tls:
            self.settings |= {"username": LOGIN, "password": PASSWORD}
        else:
            self.settings |= {"from": LOGIN, "require_tls": False}

    async def handle_MAIL(self, server, session, envelope, address, options):
        if address != LOGIN:
            return "501 mail from address must be same as authorization user"
        envelope.mail_from = address
        return "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if not address.endswith("@example.com"):
            return "550 no such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(
            email.message_from_bytes(envelope.content, policy=email.policy.default)
        )
        return "250 OK"


class _Session(SMTP):
    # The usual words, which are the only ones that Alertmanager knows.
    AuthLoginUsernameChallenge = "Username:"
    AuthLoginPasswordChallenge = "Password:"


class _Controller(Controller):
    def factory(self):
        return _Session(self.handler, **self.SMTP_kwargs)


def _authenticate(server, session, envelope, mechanism, given):
    is_right = (given.login, given.password) == (LOGIN.encode(), PASSWORD.encode())
    return AuthResult(success=is_right, handled=False)


@contextmanager
def smtp_server(folder, tls="starttls"):
    """`tls` is "starttls", "implicit" (as on port 465) or None, which also needs no login."""
    authority = trustme.CA()
    authority_file = Path(folder) / "mail-authority.pem"
    authority.cert_pem.write_to_path(authority_file)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1", "localhost").configure_cert(context)
    options = {
        "starttls": {"tls_context": context, "require_starttls": True, "auth_required": True},
        "implicit": {"ssl_context": context, "auth_require_tls": False},
        None: {},
    }[tls]
    port = free_port()
    mailbox = Mailbox(port, authority_file, has_tls=tls is not None)
    controller = _Controller(
        mailbox,
        "127.0.0.1",
        port,
        ready_timeout=60,
        server_hostname="localhost",
        authenticator=_authenticate,
        **options,
    )
    controller.start()
    try:
        yield mailbox
    finally:
        controller.stop()
