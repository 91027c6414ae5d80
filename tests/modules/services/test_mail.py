"""Against aiosmtpd, a real SMTP server."""

import asyncio
import email
import email.policy
import ssl

import pytest
import trustme
from aiosmtpd.smtp import SMTP, AuthResult

from agentsandbox import RunFailed
from tests.modules.services.standins import run

PASSWORD = "p@ss/w0rd-of-ann"
pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data")


class Mailbox:
    def __init__(self):
        self.mails, self.recipients, self.logins, self.sessions, self.script = [], [], [], [], []
        self.users = []

    def authenticate(self, server, session, envelope, mechanism, login):
        self.users.append(login.login)
        self.logins.append(bool(server.transport.get_extra_info("ssl_object")))
        return AuthResult(success=tuple(login) == (b"ann", PASSWORD.encode()), handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        self.recipients.append(envelope.rcpt_tos)
        reply = self.script.pop(0) if self.script else "250 OK"
        if reply == "drop":
            server.transport.abort()
        elif reply == "hang":
            await asyncio.sleep(60)
        return reply


@pytest.fixture
async def start(tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    box, servers = Mailbox(), []

    async def start(security=None, name="127.0.0.1"):
        def session():
            starttls = context if security == "starttls" else None
            options = {"authenticator": box.authenticate, "auth_require_tls": bool(starttls)}
            box.sessions.append(SMTP(box, hostname="test", tls_context=starttls, **options))
            return box.sessions[-1]

        authority.issue_cert(name).configure_cert(context)
        tls = context if security == "tls" else None
        loop = asyncio.get_running_loop()
        servers.append(await loop.create_server(session, "127.0.0.1", 0, ssl=tls))
        port = servers[-1].sockets[0].getsockname()[1]
        monkeypatch.setenv("SMTP_URL", f"{'smtps' if tls else 'smtp'}://127.0.0.1:{port}")
        monkeypatch.setenv("SMTP_FROM", "客服 <bot@example.test>")
        monkeypatch.setenv("SMTP_TO", "ann@example.test, bo@example.test")
        monkeypatch.setenv("SMTP_USER", "ann")
        monkeypatch.setenv("SMTP_PASSWORD", PASSWORD)
        return box

    yield start
    for server in servers:
        server.close()


async def mail(context=None, node=None, **config):
    config = {"channel": "email", "message": "无法登录\n.\nsince Monday", **config}
    return await run("notification", config, context, **(node or {}))


@pytest.mark.parametrize("security", [None, "starttls", "tls"])
async def test_a_mail_arrives(start, security):
    box = await start(security)
    assert await mail(ca_file="ca.pem") == {"notified": "email"}
    [got] = box.mails
    assert (got["Subject"], got["From"]) == ("无法登录", "客服 <bot@example.test>")
    assert got.get_content().splitlines() == ["无法登录", ".", "since Monday"]
    assert box.recipients == [["ann@example.test", "bo@example.test"]]
    assert box.logins == [bool(security)]


@pytest.mark.parametrize("security", ["starttls", "tls"])
@pytest.mark.parametrize(("name", "trust"), [("127.0.0.1", {}), ("a.test", {"ca_file": "ca.pem"})])
async def test_a_certificate_that_does_not_verify_gets_nothing(start, security, name, trust):
    box = await start(security, name)
    with pytest.raises(RunFailed, match="is not trusted"):
        await mail(**trust)
    assert box.logins == box.mails == []


async def test_no_password_goes_in_the_clear_to_another_machine(start, monkeypatch):
    box = await start()
    smtp = "agentsandbox.modules.builtin.notification.smtp"
    monkeypatch.setattr(f"{smtp}.is_this_machine", lambda address: False)
    with pytest.raises(RunFailed, match="the password was not sent"):
        await mail()
    assert box.logins == []


async def test_a_user_is_sent_as_it_is_written(start):
    box = await start()
    with pytest.raises(RunFailed, match="535"):
        await mail(user="ann%acme.test")
    assert set(box.users) == {b"ann%acme.test"}


async def test_a_wrong_password_is_not_tried_again(start):
    box = await start()
    with pytest.raises(RunFailed, match="535"):
        await mail(password="not-the-password")
    assert len(box.sessions) == 1


@pytest.mark.parametrize("text", ["a\r\nBcc: x@a.test", "=?utf-8?q?a=0D=0ABcc:_x@a.test?="])
async def test_a_value_adds_no_header(start, text):
    box = await start()
    await mail({"x": text}, subject="Re: {{ x }}", to=["ann@example.test"])
    assert "Bcc" not in box.mails[0]
    assert "Bcc" in box.mails[0]["Subject"]


@pytest.mark.parametrize("text", ["a@a.test, b@a.test", "a@a.test\nBcc: b@a.test", "ann", ""])
async def test_a_value_is_one_recipient(start, text):
    box = await start()
    with pytest.raises(RunFailed, match='"to" is'):
        await mail({"x": text}, to="{{ x }}")
    assert not box.sessions


async def test_one_refused_recipient_stops_the_whole_mail(start):
    box = await start()
    with pytest.raises(RunFailed, match=r"550 for nobody@example\.test"):
        await mail(to=["ann@example.test", "nobody@example.test"])
    assert not box.mails


@pytest.mark.parametrize(("reply", "idempotent"), [("451 Later", False), ("drop", True)])
async def test_a_second_attempt_has_the_same_id(start, reply, idempotent):
    box = await start()
    box.script = [reply]
    await mail(idempotent=idempotent)
    assert box.mails[0]["Message-ID"] == box.mails[1]["Message-ID"]


@pytest.mark.parametrize(
    ("reply", "error"), [("drop", "may have been sent"), ("hang", "timed out")]
)
async def test_a_mail_that_may_have_arrived_is_not_sent_again(start, reply, error):
    box = await start()
    box.script = [reply]
    with pytest.raises(RunFailed, match=error):
        await mail(node={"timeout": 1})
    assert len(box.mails) == 1


async def test_connections_are_kept_and_replaced_when_the_server_closes_them(start):
    box = await start()
    await mail(node={"for_each": "range(20)"})
    assert len(box.sessions) == 3
    for session in box.sessions:
        session.transport.close()
    await mail(node={"retry": 0})
    assert len(box.mails) == 21
