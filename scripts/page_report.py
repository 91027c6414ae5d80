"""Times the web page in Chromium, on a long list of runs, a large graph and a large batch.

    python scripts/page_report.py [FOLDER]

The store is built in FOLDER, where a later call finds it; by default, in a temporary one.
"""

import asyncio
import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from playwright.sync_api import sync_playwright

sys.path.insert(0, str(Path(__file__).parents[1]))

from agentsandbox import Orchestrator, module
from agentsandbox.stores import Commit, Lease, open_store
from tests.servers import find_program
from tests.web.site import TOKEN, WEB, Site

RUNS, NODES, ROWS, WIDTH = 100_000, 1000, 100_000, 20

# Each with its link, what shows that it is open, and the part that is scrolled.
VIEWS = {
    f"A list over {RUNS:,} runs": ("/runs", "tbody a", ".grid"),
    "A search of it that finds the oldest": ("/runs?search=run-000000", "tbody a", None),
    f"A run with {NODES:,} nodes": ("/runs/graph", ".react-flow__node", ".react-flow"),
    "Its timeline": ("/runs/graph?tab=timeline", ".bar", ".grid"),
    f"A batch of {ROWS:,} rows": ("/runs/batch", "tbody .badge", ".grid"),
    "A step of its last row": (f"/runs/batch/steps/rows[{ROWS - 1}]%2Flabel", "aside .json", None),
    "Such a batch of only `set` nodes": ("/runs/inline", "tbody .badge", ".grid"),
}

WATCH = """
window.longest = 0;
new PerformanceObserver((tasks) => {
  for (const task of tasks.getEntries()) longest = Math.max(longest, task.duration);
}).observe({ type: "longtask" });
"""


@module
async def measure_text(text: str) -> dict:
    return {"size": len(text)}


def layered():
    """Each node leads to two of the next layer."""
    nodes = [{"id": f"n{n}", "type": "set", "config": {f"k{n}": n}} for n in range(NODES)]
    for n, node in enumerate(nodes[:-WIDTH]):
        below = (n // WIDTH + 1) * WIDTH
        node["next"] = [f"n{below + n % WIDTH}", f"n{below + (n + 1) % WIDTH}"]
    return {"name": "layers", "modules": nodes}


async def fill(url):
    rows = [{"id": n, "text": f"Review number {n}"} for n in range(ROWS)]
    score = {"id": "score", "type": "measure_text"}
    label = {"id": "label", "type": "set", "config": {"long": "{{ size > 16 }}"}}
    sizes = {"name": "sizes", "modules": [score | {"next": "label"}, label]}
    async with Orchestrator(sizes, store=url) as pipeline:
        await pipeline.run({"text": "A review"}, run_id="one")
        # The others in the list are copies of that run.
        store = open_store(url)
        records = await store.read("one")
        for first in range(0, RUNS, 500):
            names = [f"run-{n:06}" for n in range(first, first + 500)]
            await store.commit(
                [Commit(Lease(n), records, ("sizes", n), "succeeded") for n in names]
            )
        await store.close()
        await pipeline.run_each(rows, run_id="batch")
    # With no module to wait for, the whole batch is one record of the journal.
    inline = {"name": "inline", "modules": [label | {"config": {"size": "{{ text | length }}"}}]}
    async with Orchestrator(inline, store=url) as pipeline:
        await pipeline.run_each(rows, run_id="inline")
    async with Orchestrator(layered(), store=url) as pipeline:
        await pipeline.run(run_id="graph")


def opened(browser, site, route, sign):
    """A new tab with an empty cache, and the seconds until it has drawn the sign."""
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    page.set_default_timeout(120_000)
    page.add_init_script(f"localStorage.setItem('agentsandbox:/:token', {TOKEN!r})")
    page.goto(f"{site.url}/#{route}", wait_until="commit")
    drawn = "(sign) => document.querySelector(sign) && performance.now()"
    return page, page.wait_for_function(drawn, arg=sign).json_value() / 1000


def until_read(page):
    """Seconds from the opening until the whole journal has been read."""
    done = "() => !document.querySelector('progress') && performance.now()"
    return page.wait_for_function(done, polling=50).json_value() / 1000


def longest_task(page, part):
    """In milliseconds. The browser tells only of those over 50."""
    page.evaluate(WATCH)
    page.locator(part).first.hover()
    for pixels in [120] * 30 + [20_000] * 15 + [-120] * 30:
        page.mouse.wheel(0, pixels)
        time.sleep(0.02)
    page.wait_for_timeout(500)
    return page.evaluate("longest")


def measure(browser, site, route, sign, part):
    with site.running():
        page, cold = opened(browser, site, route, sign)
        with closing(page):
            read = until_read(page)
        page, warm = opened(browser, site, route, sign)
        with closing(page):
            task = part and (f"{ms:.0f} ms" if (ms := longest_task(page, part)) else "under 50 ms")
    return f"{cold:.2f} s | {warm:.2f} s | {read:.1f} s | {task or ''}"


def main(scratch):
    file = Path(sys.argv[1] if sys.argv[1:] else scratch, "page.db").resolve()
    if not file.exists():
        asyncio.run(fill(f"sqlite:///{file}"))
    if not (built := os.environ.get("BUILT_PAGE")):
        build = [find_program("npm", "npm"), "run", "build", "--", "--outDir"]
        subprocess.run([*build, built := f"{scratch}/page"], cwd=WEB, check=True, stdout=sys.stderr)
    print("| To open | Cold | Warm | Cold, until all is read | Longest task while scrolling |")
    print("|---|---|---|---|---|")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=find_program("chromium", "chromium"))
        for name, view in VIEWS.items():
            site = Site(built, {}, "--store", f"sqlite:///{file}")
            print(f"| {name} | {measure(browser, site, *view)} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
