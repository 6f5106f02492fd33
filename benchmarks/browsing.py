"""Drive geovista's pages in headless Chromium. The browser tests and the explorer benchmark share this."""

import os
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

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
PATIENCE_MS = 180_000


@contextmanager
def open_page(width=1300, height=900, **options):
    """A page that can reach only files and this machine. It lists `refused` requests and script `errors`."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_page(viewport={"width": width, "height": height}, **options)
        page.set_default_timeout(PATIENCE_MS)
        page.refused, page.errors = [], []
        page.route(
            lambda url: not url.startswith(("file:", "blob:", "data:", "http://127.0.0.1")),
            lambda route: (page.refused.append(route.request), route.abort()),
        )
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        try:
            yield page
        finally:
            browser.close()


@contextmanager
def serve(folder, *cells):
    """Serve a notebook of `cells` with Voila on the loopback address, and give its URL."""
    folder, token = Path(folder), secrets.token_hex()
    kernel = {"kernelspec": {"name": "python3", "display_name": "python3", "language": "python"}}
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)), metadata=kernel)
    nbformat.write(notebook, folder / "explorer.ipynb")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        sys.executable,
        "-m",
        "voila",
        "explorer.ipynb",
        "--no-browser",
        "--Voila.ip=127.0.0.1",
        f"--port={port}",
    ]
    command += [f"--token={token}", "--Voila.port_retries=0", "--show_tracebacks=True"]
    log, root = folder / "voila.log", Path(__file__).parents[1]
    with log.open("w") as output:
        server = subprocess.Popen(command, cwd=folder, stderr=output, env=os.environ | {"PYTHONPATH": str(root)})
    try:
        while "is running at" not in log.read_text():
            if server.poll() is not None:
                raise OSError(f"Voila did not start:\n{log.read_text()}")
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}/?token={token}"
    finally:
        server.terminate()
        server.wait()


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


def drag(page, map, across, down, steps=5):
    map.scroll_into_view_if_needed()
    box = map.bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + across, y + down, steps=steps)
    page.wait_for_timeout(120)  # a pause before letting go, so that the map does not glide on
    page.mouse.up()
