import pickle

import numpy as np
import pytest
import rasterio
from affine import Affine
from rasterio.windows import Window

from geocotton import compute
from geocotton.survey import edges
from geocotton.survey.edges import EdgeTiles

PIXELS = np.random.default_rng(0).integers(65536, size=(3, 1100, 1700), dtype=np.uint16)


@pytest.fixture(params=[128, 512, 1024])
def dataset(request, tmp_path):
    layout = {"tiled": True, "blockxsize": request.param, "blockysize": request.param}
    place = {"crs": "EPSG:32614", "transform": Affine.scale(0.01, -0.01)}
    with rasterio.open(
        tmp_path / "m.tif", "w", "GTiff", 1700, 1100, 3, dtype="uint16", **layout, **place
    ) as new:
        new.write(PIXELS)
    with rasterio.open(tmp_path / "m.tif") as opened:
        yield opened


@pytest.mark.parametrize("most_bytes", [0, 1 << 30])
def test_any_window_reads_as_it_does_from_gdal(dataset, most_bytes, monkeypatch):
    monkeypatch.setattr(edges, "_MOST_BYTES", most_bytes)
    tiles, rng = EdgeTiles(), np.random.default_rng(1)
    for _ in range(20):
        rows, columns = (sorted(rng.choice(side + 1, 2, replace=False).tolist()) for side in (1100, 1700))
        window = Window.from_slices(rows, columns)
        assert (tiles.read(dataset, [3, 1], window) == dataset.read([3, 1], window=window)).all()


def test_blocks_that_share_a_tile_decode_it_once(dataset):
    decoded = []

    class Counting:
        def __getattr__(self, name):
            return getattr(dataset, name)

        def read(self, bands, window, **options):
            decoded.append(window.width * window.height)
            return dataset.read(bands, window=window, **options)

    tiles = EdgeTiles()
    for left, right in ((0, 700), (650, 1700)):
        tiles.read(Counting(), [1], Window(left, 0, right - left, 1100))
    assert sum(decoded) == 1700 * 1100


def test_no_pixels_travel_to_a_worker(dataset):
    tiles = EdgeTiles()
    tiles.read(dataset, [1], Window(5, 5, 10, 10))
    assert len(pickle.dumps(tiles)) < 100


def test_threads_take_blocks_in_order(monkeypatch):
    monkeypatch.setattr(compute, "THREADS", 1)
    started = []
    compute.Compute().map("Counting", lambda _, item: started.append(item), None, range(30))
    assert started == list(range(30))
