import asyncio
import hmac
import json
from base64 import b64encode
from datetime import UTC, datetime, timedelta

import pytest
from standardwebhooks import Webhook

from agentsandbox import InputError, PipelineError
from agentsandbox.server.keeping import BadSignature, NoWebhook, TooBusy
from tests.servers import new_store_url

NEW, OLD, OTHER = ("whsec_" + b64encode(bytes([n]) * 32).decode() for n in range(3))
HOOK = """
    webhook: {secret: ["{{ secrets.HOOK }}", "{{ secrets.OLD_HOOK }}"], signature: %s}
    %s
    context: {limit: 1, team: sales}
    modules: [{id: a, type: note, input: ["{{ order }}", "{{ limit }}", "{{ team }}"]}]
"""
BODY = json.dumps({"order": "订单", "limit": 99, "team": "ops", "extra": 1}, ensure_ascii=False)


@pytest.fixture
def url(request):
    return new_store_url(getattr(request, "param", "memory"), request)


@pytest.fixture(autouse=True)
def hook(fleet, monkeypatch):
    monkeypatch.setenv("HOOK", NEW)
    fleet.write("hook", HOOK % ("standard", "inputs: {order: str, team: str}"))


def delivery(name="msg_1", secrets=(NEW,), body=BODY, age=0):
    sent = datetime.now(UTC) - timedelta(seconds=age)
    signatures = " ".join(Webhook(secret).sign(name, sent, body) for secret in secrets)
    headers = {"Webhook-Id": name, "Webhook-Timestamp": str(int(sent.timestamp()))}
    return headers | {"Webhook-Signature": signatures}, body.encode()


@pytest.mark.parametrize("url", ["memory", "sqlite", "postgresql", "redis"], indirect=True)
async def test_a_delivery_to_two_servers_gives_one_run_also_after_pruning(fleet):
    servers = [await fleet.server() for _ in range(2)]
    replies = await asyncio.gather(*(it.webhook("hook", *delivery()) for it in servers * 3))
    [run_id] = {run_id for run_id, _ in replies}
    assert sum(is_new for _, is_new in replies) == 1
    await fleet.reaches(run_id, "succeeded")
    assert await fleet.store.delete([run_id])
    assert await servers[1].webhook("hook", *delivery()) == (run_id, False)
    assert fleet.noted == [["订单", 1, "ops"]]
    assert (await servers[1].webhook("hook", *delivery("msg_2")))[1]


async def test_without_inputs_the_body_overrides_none_of_the_context(fleet):
    fleet.write("hook", HOOK % ("standard", ""))
    run_id, _ = await (await fleet.server()).webhook("hook", *delivery())
    await fleet.reaches(run_id, "succeeded")
    assert fleet.noted == [["订单", 1, "sales"]]


async def test_either_side_may_have_two_secrets(fleet, monkeypatch):
    server = await fleet.server()
    assert (await server.webhook("hook", *delivery("a", [OLD, NEW])))[1]
    with pytest.raises(BadSignature):
        await server.webhook("hook", *delivery("b", [OLD]))
    monkeypatch.setenv("OLD_HOOK", OLD)
    assert (await server.webhook("hook", *delivery("b", [OLD])))[1]


async def test_what_is_not_signed_rightly_and_lately_starts_nothing(fleet):
    server, (headers, body) = await fleet.server(), delivery()
    for wrong in [
        delivery(secrets=[OTHER]),
        delivery(age=310),
        delivery(age=-310),
        (headers, body + b" "),
        (headers | {"Webhook-Id": "msg_2"}, body),
        *((headers | {name: text}, body) for name in headers for text in ("", "é界", "9" * 5000)),
    ]:
        with pytest.raises(BadSignature):
            await server.webhook("hook", *wrong)
    assert not await fleet.store.runs()


@pytest.mark.parametrize("secret", ["", "whsec_", "not Base64!"])
async def test_a_secret_that_is_empty_or_broken_lets_nothing_in(secret, fleet, monkeypatch, caplog):
    monkeypatch.setenv("HOOK", secret)
    with pytest.raises(BadSignature, match="Its log says why"):
        await (await fleet.server()).webhook("hook", *delivery())
    assert "refuses everything" in caplog.text


@pytest.mark.parametrize("body", ["[1]", "a=1", '{"order": NaN}', '{"order": 5}', "{}", "[" * 9999])
async def test_a_body_that_does_not_fit_does_not_use_up_its_id(body, fleet):
    server = await fleet.server()
    with pytest.raises(InputError):
        await server.webhook("hook", *delivery(body=body))
    assert (await server.webhook("hook", *delivery()))[1]


async def test_a_delivery_to_a_full_server_can_be_sent_again(fleet):
    fleet.write("held", "modules: [{id: a, type: held}]")
    server = await fleet.server(most_runs=1)
    held = await fleet.start(server, "held")
    with pytest.raises(TooBusy):
        await server.webhook("hook", *delivery())
    for name in ("held", "nothing"):
        with pytest.raises(NoWebhook):
            await server.webhook(name, *delivery())
    await held.cancel()
    await asyncio.sleep(0)
    assert (await server.webhook("hook", *delivery()))[1]


async def test_a_github_delivery_is_known_by_its_signed_body(fleet):
    fleet.write("hook", HOOK % ("github", ""))
    server, body = await fleet.server(), BODY.encode()
    headers = {
        "X-Hub-Signature-256": "sha256=" + hmac.new(NEW.encode(), body, "sha256").hexdigest()
    }
    run_id, is_new = await server.webhook("hook", headers | {"X-GitHub-Delivery": "1"}, body)
    assert is_new
    assert await server.webhook("hook", headers | {"X-GitHub-Delivery": "2"}, body) == (
        run_id,
        False,
    )
    with pytest.raises(BadSignature):
        await server.webhook("hook", headers, body + b" ")


async def test_a_pipeline_from_the_api_may_name_only_an_allowed_secret(fleet):
    text = "{webhook: '{{ secrets.PAYROLL }}', modules: [{id: a, type: logger}]}"
    with pytest.raises(PipelineError, match="PAYROLL"):
        await (await fleet.server()).catalog.save("other", text, None, "ann")
