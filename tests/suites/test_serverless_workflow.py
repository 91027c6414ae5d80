"""The behaviours that the Serverless Workflow conformance kit checks, in pipelines of our own.

Its two OpenAPI scenarios have no counterpart. docs/patterns.md says where the others differ.
"""

from base64 import b64encode

import pytest
from aiohttp import web

from tests.loopback import serve
from tests.runtime.kit import failure, register_basics, run

LOGIN = "Basic " + b64encode(b"ana:s3cret-word").decode()
BOOKS = [{"id": 1, "title": "Dune"}, {"id": 2, "title": "Emma"}]


@pytest.fixture(autouse=True)
def basics():
    register_basics()


@pytest.fixture
def posted():
    return []


@pytest.fixture
async def shop(posted):
    async def answer(request):
        if request.method == "POST":
            posted.append((request.content_type, await request.json()))
            return web.Response(status=202)
        if request.path == "/account":
            known = request.headers.get("Authorization") == LOGIN
            return web.json_response({"signed_in": known}, status=200 if known else 401)
        pages = {"/books": BOOKS} | {f"/books/{book['id']}": book for book in BOOKS}
        if request.path not in pages:
            raise web.HTTPNotFound
        return web.json_response(pages[request.path], headers={"X-Shelf": "fiction"})

    async with serve(answer) as url:
        yield url


async def test_branch_competing_branches_give_one_winner():
    text = """
    reducers: {cities: append}
    output: "{{ cities }}"
    modules:
      - {id: a, type: set, config: {cities: [Lima]}, next: won}
      - {id: b, type: set, config: {cities: [Oslo]}, next: won}
      - {id: c, type: set, config: {cities: [Pune]}, next: won}
      - {id: won, type: logger, join: any, cancel_rest: true}
    """
    assert await run(text) in (["Lima"], ["Oslo"], ["Pune"])


async def test_call_gives_the_body(shop):
    text = """
    output: "{{ get_output.body[0] }}"
    modules: [{id: get, type: http, config: {url: "{{ shop }}/{{ kind }}"}}]
    """
    assert await run(text, shop=shop, kind="books") == BOOKS[0]


async def test_call_gives_the_whole_response(shop):
    context = await run('[{id: get, type: http, config: {url: "{{ shop }}/books/2"}}]', shop=shop)
    reply = context["get_output"]
    assert (reply["status"], reply["headers"]["x-shelf"]) == (200, "fiction")
    assert reply["body"] == BOOKS[1]


async def test_call_signs_in_with_basic_authentication(shop, monkeypatch):
    monkeypatch.setenv("SHOP_PASSWORD", "s3cret-word")
    text = """
    - id: get
      type: http
      config:
        url: "{{ shop }}/account"
        auth: {username: "{{ user }}", password: "{{ secrets.SHOP_PASSWORD }}"}
    """
    assert (await run(text, shop=shop, user="ana"))["get_output"]["body"] == {"signed_in": True}
    assert "401" in (await failure(text, shop=shop, user="bo")).errors[0]


async def test_data_flow_narrows_an_input():
    text = '[{id: a, type: echo, input: "{{ order.buyer.name }}"}]'
    assert (await run(text, order={"buyer": {"name": "Ana"}}))["a_output"] == "Ana"


async def test_data_flow_narrows_an_output(shop):
    text = """
    - id: find
      output: {title: "{{ get_output.body.title }}"}
      modules: [{id: get, type: http, config: {url: "{{ shop }}/books/1"}}]
    """
    assert await run(text, shop=shop) == {"shop": shop, "title": "Dune"}


async def test_data_flow_hands_on_an_output_that_is_no_mapping(shop):
    text = """
    output: "{{ [sequel_output, get_output.body.title] }}"
    modules:
      - id: sequel
        output: "{{ one_output.body.id + 1 }}"
        modules: [{id: one, type: http, config: {url: "{{ shop }}/books/1"}}]
        next: get
      - {id: get, type: http, config: {url: "{{ shop }}/books/{{ sequel_output }}"}}
    """
    assert await run(text, shop=shop) == [2, "Emma"]


def visit(city, following=()):
    adds = f"\"{{{{ cities + ['{city}'] }}}}\""
    return f"{{id: {city}, type: set, config: {{cities: {adds}}}, next: [{', '.join(following)}]}}"


async def test_do_nested_nodes_run_in_order():
    nodes = ", ".join([visit("Lima", ["Oslo"]), visit("Oslo", ["Pune"]), visit("Pune")])
    context = await run(f"[{{id: tour, modules: [{nodes}]}}]", cities=[])
    assert context == {"cities": ["Lima", "Oslo", "Pune"]}


async def test_emit_an_event_is_posted(shop, posted):
    text = """
    - id: announce
      type: http
      config:
        url: "{{ shop }}/events"
        headers: {Content-Type: application/cloudevents+json}
        json: {specversion: "1.0", id: "{{ id }}", source: /shop, type: sold, data: "{{ book }}"}
    """
    await run(text, shop=shop, id="sale-1", book=BOOKS[0])
    event = {"specversion": "1.0", "id": "sale-1", "source": "/shop", "type": "sold"}
    assert posted == [("application/cloudevents+json", event | {"data": BOOKS[0]})]


async def test_flow_position_alone_orders_only_the_writes_to_a_reducer(clock):
    text = """
    reducers: {cities: append}
    modules:
      - {id: a, type: nap, config: {seconds: 2}, input: {cities: Lima}}
      - {id: b, type: nap, config: {seconds: 1}, input: {cities: Oslo}}
    """
    assert (await run(text), round(clock.now)) == ({"cities": ["Lima", "Oslo"]}, 2)


async def test_flow_edges_overrule_position():
    nodes = ", ".join([visit("Lima", ["Pune"]), visit("Oslo"), visit("Pune", ["Oslo"])])
    assert await run(f"[{nodes}]", cities=[]) == {"cities": ["Lima", "Pune", "Oslo"]}


async def test_for_each_item_comes_with_its_index():
    text = """
    reducers: {stops: append}
    output: "{{ stops }}"
    modules:
      - {id: a, type: set, for_each: cities, as: city, config: {stops: "{{ index }} {{ city }}"}}
    """
    assert await run(text, cities=["Lima", "Oslo", "Pune"]) == ["0 Lima", "1 Oslo", "2 Pune"]


async def test_raise_a_declared_error_fails_the_run():
    error = await failure('[{id: a, type: fail, config: {message: "No {{ what }}"}}]', what="visa")
    assert error.errors == ["a: No visa"]


async def test_set_builds_values_from_expressions():
    text = """
    - id: a
      type: set
      config: {kind: parcel, size: "{{ box.size }}", kilos: "{{ box.g / 1000 }}"}
    """
    box = {"size": {"width": 3, "height": 4}, "g": 1500}
    assert await run(text, box=box) == {
        "box": box,
        "kind": "parcel",
        "size": box["size"],
        "kilos": 1.5,
    }


SWITCH = """
- id: route
  type: router
  config:
    rules: [{condition: city == 'Lima', target: south}, {condition: city == 'Oslo', target: north}]
    default: %s
- {id: south, type: set, config: {desk: south}}
- {id: north, type: set, config: {desk: north}}
"""


async def test_switch_the_matching_case_runs():
    assert await run(SWITCH % "south", city="Oslo") == {"city": "Oslo", "desk": "north"}


async def test_switch_with_no_match_and_no_default_changes_nothing():
    assert await run(SWITCH % "null", city="Pune") == {"city": "Pune"}


async def test_switch_with_no_match_takes_the_default():
    assert await run(SWITCH % "south", city="Pune") == {"city": "Pune", "desk": "south"}


TRY = """
- {id: get, type: http, config: {url: "{{ shop }}/{{ page }}", accept_status: [404]}, next: mend}
- {id: mend, type: set, when: get_output.status == 404, config: {missing: "{{ page }}"}}
"""


async def test_try_an_error_that_fits_the_filter_is_handled(shop):
    assert (await run(TRY, shop=shop, page="films"))["missing"] == "films"


async def test_try_an_error_that_does_not_fit_fails_the_run(shop):
    error = await failure(TRY, shop=shop, page="account")
    assert "401" in error.errors[0] and "missing" not in error.context
