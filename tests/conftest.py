import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from playwright.sync_api import sync_playwright
from scenes import area, crop_field, save_shapes, square_detector, two_patches

import geocotton

# Test processes run side by side, and pools of spinning threads would starve each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def caplog(caplog):
    # While a Dask cluster lives it silences the handler that pytest shares between tests.
    caplog.handler.setLevel(logging.NOTSET)
    return caplog


@pytest.fixture(scope="session")
def data():
    """Real photos and mosaics, which are not part of the project."""
    folder = Path(os.environ.get("GEOCOTTON_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the real data sets; set GEOCOTTON_DATA")
    return folder


@pytest.fixture(scope="session")
def squares(tmp_path_factory):
    return square_detector(tmp_path_factory.mktemp("models") / "squares.onnx")


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """The exact detector for ``crop_field``'s 4 cm pixels."""
    return square_detector(tmp_path_factory.mktemp("models") / "coarse.onnx", resolution=4)


@pytest.fixture(scope="session")
def mosaic(tmp_path_factory):
    return crop_field(tmp_path_factory.mktemp("mosaic") / "north.tif", two_patches)


@pytest.fixture(scope="session")
def boundary(tmp_path_factory):
    return save_shapes(tmp_path_factory.mktemp("boundary") / "north.gpkg", area(0, 0, 24, 20), name=["North"])


@pytest.fixture(scope="session")
def mapped(tmp_path_factory, mosaic, model, boundary):
    return geocotton.run(mosaic, tmp_path_factory.mktemp("mapped") / "out", model=model, boundary=boundary)


@pytest.fixture
def folder(mapped, tmp_path):
    """A result of the test's own, with hotspot 1 of blight and 2 of reddening."""
    return shutil.copytree(mapped.folder, tmp_path / "north field")


@pytest.fixture(scope="session")
def cli():
    def call(*arguments, **options):
        command = [sys.executable, "-m", "geocotton", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300, **options)

    return call


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if path is None:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])


@pytest.fixture
def visit(browser):
    """Opens a page. The test fails if it has an error, runs a user's text or asks anything of elsewhere."""
    contexts, trouble = [], []

    def opened(address, **options):
        own = ("data:", "blob:", "file:" if address.startswith("file:") else "/".join(address.split("/")[:3]))
        contexts.append(browser.new_context(offline=address.startswith("file:"), **options))
        page = contexts[-1].new_page()
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(str(error)))
        page.on("dialog", lambda dialog: (trouble.append("a script ran"), dialog.dismiss()))
        page.on("request", lambda sent: sent.url.startswith(own) or trouble.append(sent.url))
        page.goto(address)
        return page

    yield opened
    for context in contexts:
        context.close()
    assert trouble == []
