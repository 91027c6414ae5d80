"""Signing in, preferences, the lost connection, and the overview."""

import re
import subprocess
import sys

import pytest

from tests.web.site import MARKUP, TOKEN, Site, check_accessible, eventually, expect

WORK = """
import asyncio
from agentsandbox import module

@module
async def work(seconds: float) -> dict:
    await asyncio.sleep(seconds)
    return {"speed": 1 / seconds}
"""
JOB = """
name: job
imports: [work.py]
inputs: {seconds: float}
modules: [{id: crunch, type: work}]
"""
NIGHTLY = """
name: nightly
schedule: "0 3 1 1 *"
modules: [{id: say, type: logger}]
"""
MOUNTED = """
import pathlib, sys, uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount
from agentsandbox.server import Server, pages
pages.FOLDER = pathlib.Path(sys.argv[1])
app = Starlette(routes=[Mount("/tools/flows", Server(token=sys.argv[3]))])
uvicorn.run(app, port=int(sys.argv[2]))
"""


@pytest.fixture(scope="module")
def files():
    broken = f"modules: [{{id: a, type: '{MARKUP}'}}]"
    return {"work.py": WORK, "job.yaml": JOB, "nightly.yaml": NIGHTLY, "broken.yaml": broken}


def test_signing_in_and_out(site, page):
    page.goto(f"{site.url}/#/inbox")
    for wrong in ("asb_wrong", "令牌"):
        page.get_by_label("Token").fill(wrong)
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_role("alert")).to_contain_text("This token is wrong")
    check_accessible(page)
    page.get_by_label("Token").fill(f" {site.token(MARKUP, 'review')} ")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Inbox")).to_be_visible()

    other = page.context.new_page()
    other.goto(f"{site.url}/#/nowhere")
    expect(other.get_by_text("There is no such page")).to_be_visible()
    expect(other.get_by_role("navigation")).to_contain_text(MARKUP)
    other.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert page.evaluate("localStorage.length") == 0


def test_a_revoked_token_is_signed_out(site, page):
    site.open(page, token=site.token("leaver", "view"))
    site.call("DELETE", "/api/tokens/leaver")
    expect(page.get_by_label("Token")).to_be_visible()


def test_theme_and_language_follow_the_system_until_they_are_chosen(site, page, browser):
    page.emulate_media(color_scheme="dark")
    site.open(page)
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    page.get_by_role("button", name="Switch to the light theme").click()
    page.get_by_role("button", name="中文").click()
    page.reload()
    expect(page.get_by_role("heading", name="概览")).to_be_visible()
    expect(page.locator("html")).to_have_attribute("data-theme", "light")
    expect(page.locator("html")).to_have_attribute("lang", "zh")

    with browser.new_context(locale="zh-CN") as chinese:
        (tab := chinese.new_page()).goto(site.url)
        expect(tab.get_by_role("button", name="登录")).to_be_visible()


def test_the_overview_shows_how_runs_are_doing(site, page):
    site.open(page)
    expect(page.get_by_text("No runs in this period")).to_be_visible()
    for seconds in (0.05, 0.05, 0.05, 0):
        site.call("POST", "/api/pipelines/job/runs?wait=30", {"input": {"seconds": seconds}})
    long = site.call("POST", "/api/pipelines/job/runs", {"input": {"seconds": 600}})["run_id"]

    expect(page.get_by_role("link", name="Success rate")).to_contain_text("75%")
    expect(page.get_by_role("link", name=re.compile(r"Runs in flight 1 "))).to_be_visible()
    expect(page.get_by_role("navigation").get_by_label("1 running")).to_be_visible()
    expect(page.get_by_role("table", name="Slowest nodes")).to_contain_text("crunch")
    expect(page.get_by_role("table", name="Schedules")).to_contain_text("0 3 1 1 *")
    expect(page.get_by_text("broken.yaml:1")).to_be_visible()
    expect(page.get_by_role("main")).to_contain_text(MARKUP)
    check_accessible(page)

    site.call("POST", f"/api/runs/{long}/cancel")
    eventually(lambda: site.call("GET", f"/api/runs/{long}"), status="cancelled")
    expect(page.get_by_role("navigation").get_by_label("1 running")).to_be_hidden()
    page.get_by_role("link", name="Failed 1").click()
    expect(page).to_have_url(f"{site.url}/#/runs?name=job&status=failed")


def test_the_overview_shows_workers_and_their_queue(built_page, redis_server, page):
    job = JOB.replace("type: work}", "type: work, run_in: worker}")
    broker = ["--broker", redis_server.new_store_url()]
    with Site(built_page, {"work.py": WORK, "job.yaml": job}, *broker).running() as site:
        site.open(page)
        expect(page.get_by_text("No worker is connected")).to_be_visible()
        for _ in range(3):
            site.call("POST", "/api/pipelines/job/runs", {"input": {"seconds": 600}})
        command = [sys.executable, "-m", "agentsandbox", "worker", "--import", "work.py"]
        with subprocess.Popen([*command, "--slots", "2", *broker], cwd=site.folder) as worker:
            try:
                expect(page.get_by_role("table", name="Workers")).to_contain_text("2 / 2")
                expect(page.get_by_text("1 queued")).to_be_visible()
            finally:
                worker.kill()


def test_a_refusal_is_summed_up_in_chinese_and_keeps_its_details(site, page):
    site.open(page, "/runs/absent")
    expect(alert := page.get_by_role("alert")).to_have_text(re.compile('^There is no run "absent"'))
    page.get_by_role("button", name="中文").click()
    expect(alert).to_have_text(re.compile('^要找的内容不存在.*There is no run "absent"'))


def test_a_lost_connection_is_shown_until_the_server_is_back(site, page):
    site.open(page)
    expect(page.get_by_text("Success rate")).to_be_visible()
    site.stop()
    try:
        expect(page.get_by_text("The connection to the server is lost")).to_be_visible()
        expect(page.get_by_text("Success rate")).to_be_visible()
    finally:
        site.start()
    expect(page.get_by_text("The connection to the server is lost")).to_be_hidden()


def test_the_page_works_under_a_prefix(built_page, page):
    mounted = Site(built_page, {"nightly.yaml": NIGHTLY})
    mounted.command = [sys.executable, "-c", MOUNTED, built_page, str(mounted.port), TOKEN]
    mounted.url += "/tools/flows"
    with mounted.running():
        mounted.open(page)
        expect(page.get_by_role("table", name="Schedules")).to_contain_text("nightly")
