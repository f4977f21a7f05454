"""These tests need a built program in TRACEWELL, and the needs that `.ci/run` installs."""

import functools
import http.server
import os
import shutil
import threading
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright
from support import run


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    for name in ["TRACEWELL_CACHE", "TRACEWELL_VIEWS", "TRACEWELL_NOTES"]:
        os.environ[name] = str(tmp_path_factory.mktemp("own"))


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def windows_trace(own_cache, tmp_path_factory):
    etl = Path(os.environ["TRACEWELL_CORPUS"]) / "etl/microsoft-perfview/net.4.5.2.x64.etl.zip"
    trace = tmp_path_factory.mktemp("traces") / "windows.twl"
    run("convert", etl, "--no-symbols", "-o", trace)
    return trace


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    with browser.new_page() as page:
        yield page


@pytest.fixture
def served(tmp_path):
    """The address of the test's own folder."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
