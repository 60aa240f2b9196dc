"""The mosaic's file is put together without GDAL, and GDAL must read it as its own."""

import struct
from datetime import date

import numpy as np
import pytest
import rasterio
import tifffile
from affine import Affine

from geocotton.mosaic import assembly
from geocotton.mosaic.assembly import Piece, assembling
from geocotton.mosaic.cog import TILE_PX, Sheet
from geocotton.survey.date import mosaic_day

PLACE = Affine(0.013, 0, 230_000.25, 0, -0.013, 8_720_000.5)


def write(path, rgba, day=None):
    """Each tile comes as an upper and a lower piece, and the pieces are shuffled."""
    sheet, pieces = Sheet(*rgba.shape[1::-1], "EPSG:32721", PLACE, day), []
    for tile in sheet.tiles(0):
        pixels = rgba[tile.row * TILE_PX :, tile.column * TILE_PX :][:TILE_PX, :TILE_PX]
        pieces += [Piece(tile, 0, 0, pixels[:200]), Piece(tile, 0, 200, pixels[200:])]
    with assembling(path, sheet) as mosaic:
        for index in np.random.default_rng(0).permutation(len(pieces)):
            if pieces[index].pixels.any():
                mosaic.add([pieces[index]])
    return path


def noise(height, width):
    rgba = np.random.default_rng(1).integers(256, size=(height, width, 4), dtype=np.uint8)
    rgba[..., 3] = 255
    rgba[:600, 600:] = 0
    return rgba


@pytest.mark.parametrize(
    ("height", "width", "overviews"), [(7, 9, []), (512, 512, []), (513, 100, [2]), (2049, 1300, [2, 4, 8])]
)
@pytest.mark.parametrize("in_memory", [1, 100])
def test_gdal_reads_back_the_pixels_place_and_day(height, width, overviews, in_memory, tmp_path, monkeypatch):
    monkeypatch.setattr(assembly, "_MOST_IN_MEMORY", in_memory)
    rgba, day = noise(height, width), date(2026, 7, 15)
    with rasterio.open(write(tmp_path / "m.tif", rgba, day)) as raster:
        assert (raster.read().transpose(1, 2, 0) == rgba).all()
        assert (raster.crs.to_epsg(), raster.transform, raster.overviews(1)) == (32721, PLACE, overviews)
        assert (raster.tags(ns="IMAGE_STRUCTURE")["LAYOUT"], raster.colorinterp[3].name) == ("COG", "alpha")
    assert mosaic_day(str(tmp_path / "m.tif")) == day


def test_the_layout_is_the_one_that_the_header_promises(tmp_path):
    path = write(tmp_path / "m.tif", noise(1100, 1300))
    content = path.read_bytes()
    with tifffile.TiffFile(path) as tiff:
        pages = list(tiff.pages)
        tiles = [
            tile for page in pages[::-1] for tile in zip(page.dataoffsets, page.databytecounts, strict=True)
        ]
    assert max(page.offset for page in pages) < tiles[0][0]
    assert tiles == sorted(tiles)
    for offset, size in tiles:
        end = offset + size
        assert content[offset - 4 : offset] == struct.pack("<I", size)
        assert content[end - 4 : end] == content[end : end + 4]


def test_overviews_are_means_that_do_not_darken_at_the_edge(tmp_path):
    rgba = np.zeros((1001, 1301, 4), np.uint8)
    rgba[3:, 5:] = 200, 100, 50, 255
    rgba[500::2, 500:, 0] = 100
    write(tmp_path / "m.tif", rgba)
    for level in (0, 1):
        with rasterio.open(tmp_path / "m.tif", overview_level=level) as overview:
            red, green, _, alpha = overview.read()
        assert np.abs(green[alpha > 0].astype(int) - 100).max() <= 3
        assert (red[50, 50], red[-50, -50]) == (200, 150)
