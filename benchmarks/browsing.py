"""Drive geovista's pages in a headless browser. The browser tests and the explorer benchmark share this.

The browser is Chromium or, with GEOVISTA_BROWSER=firefox, Firefox. Either is the system's own, from the PATH.
Firefox ESR 153 can be driven by Playwright 1.58; 1.66 sends it a command that it lacks.
"""

import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import nbformat
from playwright.sync_api import sync_playwright

IS_FIREFOX = os.environ.get("GEOVISTA_BROWSER") == "firefox"
PROGRAMS = ["firefox-esr", "firefox"] if IS_FIREFOX else ["chromium", "chromium-browser", "google-chrome"]
BROWSER = next(filter(None, map(shutil.which, PROGRAMS)), None)
PATIENCE_MS = 60_000


@contextmanager
def open_browser():
    with sync_playwright() as playwright:
        if IS_FIREFOX:  # the stock program, driven by WebDriver BiDi
            browser = playwright.firefox.launch(channel="moz-firefox", executable_path=BROWSER)
        else:
            browser = playwright.chromium.launch(executable_path=BROWSER)
        try:
            yield browser
        finally:
            browser.close()


def new_page(browser, width=1366, height=900, **options):
    """A page that can reach only files and this machine. It lists `refused` requests and script `errors`."""
    page = browser.new_page(viewport={"width": width, "height": height}, **options)
    page.set_default_timeout(PATIENCE_MS)
    page.refused, page.errors = [], []
    page.route(
        re.compile(r"^https?://(?!127\.0\.0\.1[:/])"), lambda route: (page.refused.append(route.request), route.abort())
    )
    page.on("pageerror", lambda error: page.errors.append(str(error)))
    return page


@contextmanager
def open_page(width=1366, height=900, **options):
    with open_browser() as browser:
        yield new_page(browser, width, height, **options)


def _command(front_end, port, token):
    if front_end == "voila":
        options = ["--Voila.ip=127.0.0.1", "--Voila.port_retries=0", f"--token={token}", "--show_tracebacks=True"]
        return ["voila", "explorer.ipynb", f"--port={port}", *options]
    options = ["--ip=127.0.0.1", "--port-retries=0", f"--IdentityProvider.token={token}", "--allow-root"]
    offline = ["news_url=None", "check_for_updates_class=jupyterlab.NeverCheckForUpdate", "extension_manager=readonly"]
    return ["jupyterlab", f"--port={port}", "--expose-app-in-browser", *options, *(f"--LabApp.{o}" for o in offline)]


@contextmanager
def serve(folder, *cells, front_end="voila"):
    """Serve a notebook of `cells` with "voila" or "jupyterlab" on the loopback address, and give its URL."""
    folder, token = Path(folder), secrets.token_hex()
    kernel = {"kernelspec": {"name": "python3", "display_name": "python3", "language": "python"}}
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)), metadata=kernel)
    nbformat.write(notebook, folder / "explorer.ipynb")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    paths = [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]
    environment = {"PYTHONPATH": os.pathsep.join(filter(None, paths)), "JUPYTER_CONFIG_DIR": str(folder / "jupyter")}
    command, log = [sys.executable, "-m", *_command(front_end, port, token), "--no-browser"], folder / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(command, cwd=folder, stderr=output, env=os.environ | environment)
    try:
        while "is running at" not in log.read_text():
            if server.poll() is not None:
                raise OSError(f"{front_end} did not start:\n{log.read_text()}")
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}/{'' if front_end == 'voila' else 'doc/tree/explorer.ipynb'}?token={token}"
    finally:
        server.terminate()
        server.wait()


def run_in_lab(page):
    """Run every cell of the notebook that JupyterLab is opening."""
    page.wait_for_function("window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus === 'idle'")
    page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")


def shown_board(page):
    """The board in the explorer's open tab, once it has drawn a sheet."""
    board = page.frame_locator("iframe:visible").locator(".board[data-drawn]")
    board.wait_for()
    return board


@contextmanager
def redrawn(board):
    """Wait, at the end of the block, until the board has drawn another sheet."""
    before = board.get_attribute("data-drawn")
    yield
    board.locator(f"xpath=self::*[@data-drawn > {before}]").wait_for()


def map_titled(board, title):
    """The map whose caption starts with `title`."""
    return board.locator(f"xpath=.//figure[starts-with(figcaption/b, '{title}')]").first.locator(".map")


def point_on(map, position, bounds):
    """Where a position lies on an unmoved square map of `bounds`, for `click` and `hover`."""
    left, top, right, _ = bounds
    scale = map.bounding_box()["width"] / (right - left)
    return {"x": float(position[0] - left) * scale, "y": float(position[1] - top) * scale}


def click_tab(page, name):
    page.locator(".geovista-tabs").get_by_role("button", name=name).click()


def drag(page, map, across, down, steps=5):
    map.scroll_into_view_if_needed()
    box = map.bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + across, y + down, steps=steps)
    page.wait_for_timeout(120)  # a pause before letting go, so that the map does not glide on
    page.mouse.up()
