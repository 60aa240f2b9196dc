"""Writing an RGBA cloud-optimised GeoTIFF from tiles that are already compressed.

GDAL makes one only by copying a finished raster, which would take as long as painting it. The layout is
that of the files from GDAL's COG driver, and passes GDAL's validate_cloud_optimized_geotiff.py.
"""

import math
import struct
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from itertools import product, repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tifffile
from affine import Affine
from isal import isal_zlib
from rasterio.crs import CRS

TILE_PX = 512
_LAYOUT = (
    b"LAYOUT=IFDS_BEFORE_DATA\n"
    b"BLOCK_ORDER=ROW_MAJOR\n"
    b"BLOCK_LEADER=SIZE_AS_UINT4\n"
    b"BLOCK_TRAILER=LAST_4_BYTES_REPEATED\n"
    b"KNOWN_INCOMPATIBLE_EDITION=NO\n "
)
_PIXEL_SCALE_TAG, _TIEPOINT_TAG, _GEO_KEYS_TAG = 33550, 33922, 34735
_MODEL_TYPE_KEY, _RASTER_TYPE_KEY, _PROJECTED_CRS_KEY = 1024, 1025, 3072
_PROJECTED = _PIXEL_IS_AREA = 1


class Tile(NamedTuple):
    level: int
    """0 is the full resolution, and each overview has half that of the one before."""
    row: int
    column: int


@dataclass(frozen=True)
class Sheet:
    """A north-up raster in a projected CRS that has an EPSG code."""

    width: int
    height: int
    crs: str
    transform: Affine
    day: date | None

    @property
    def levels(self) -> int:
        """Overviews go on until one fits in a tile."""
        return 1 + max(math.ceil(math.log2(max(self.width, self.height) / TILE_PX)), 0)

    def shape(self, level: int) -> tuple[int, int]:
        return math.ceil(self.height / 2**level), math.ceil(self.width / 2**level)

    def tiles(self, level: int) -> list[Tile]:
        """Row by row."""
        rows, columns = (range(math.ceil(side / TILE_PX)) for side in self.shape(level))
        return [Tile(level, row, column) for row, column in product(rows, columns)]


def blank_tile() -> np.ndarray:
    return np.zeros((TILE_PX, TILE_PX, 4), np.uint8)


def compress(pixels: np.ndarray) -> bytes:
    """DEFLATE with TIFF's horizontal predictor. Several builds of QGIS cannot read the quicker ZSTD."""
    differences = np.empty_like(pixels)
    differences[:, 0] = pixels[:, 0]
    np.subtract(pixels[:, 1:], pixels[:, :-1], out=differences[:, 1:])
    return isal_zlib.compress(differences.data, 2)


def write_cog(path: Path, sheet: Sheet, compressed: Callable[[Tile], bytes]) -> None:
    """The directories come first, and then the tiles, from the smallest overview to the full resolution."""
    _write_directories(path, sheet)
    offsets, sizes = {}, {}
    with path.open("ab") as file:
        for level in reversed(range(sheet.levels)):
            for tile in sheet.tiles(level):
                content = compressed(tile)
                file.write(struct.pack("<I", len(content)))
                offsets[tile], sizes[tile] = file.tell(), len(content)
                file.writelines([content, content[-4:]])
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for level, page in enumerate(tiff.pages):
            tags, tiles = page.aspage().tags, sheet.tiles(level)
            tags["TileOffsets"].overwrite([offsets[tile] for tile in tiles])
            tags["TileByteCounts"].overwrite([sizes[tile] for tile in tiles])


def _write_directories(path: Path, sheet: Sheet) -> None:
    """A whole file, except that every tile is empty."""
    with tifffile.TiffWriter(path, bigtiff=True, byteorder="<") as tiff:
        tiff.filehandle.write(b"GDAL_STRUCTURAL_METADATA_SIZE=%06d bytes\n%s" % (len(_LAYOUT), _LAYOUT))
        for level in range(sheet.levels):
            tiff.write(
                repeat(b""),
                shape=(*sheet.shape(level), 4),
                dtype=np.uint8,
                photometric="rgb",
                extrasamples=["unassalpha"],
                tile=(TILE_PX, TILE_PX),
                compression="adobe_deflate",
                predictor="horizontal",
                software=False,
                metadata=None,
                **({"subfiletype": tifffile.FILETYPE.REDUCEDIMAGE} if level else _where_and_when(sheet)),
            )


def _where_and_when(sheet: Sheet) -> dict[str, Any]:
    keys = {
        _MODEL_TYPE_KEY: _PROJECTED,
        _RASTER_TYPE_KEY: _PIXEL_IS_AREA,
        _PROJECTED_CRS_KEY: CRS.from_string(sheet.crs).to_epsg(),
    }
    directory = [1, 1, 0, len(keys)]  # the format's version, and then each key with its one value
    for key, value in keys.items():
        directory += [key, 0, 1, value]
    transform = sheet.transform
    return {
        "datetime": sheet.day and f"{sheet.day:%Y:%m:%d} 00:00:00",
        "extratags": [
            (_PIXEL_SCALE_TAG, "d", 3, (transform.a, -transform.e, 0)),
            (_TIEPOINT_TAG, "d", 6, (0, 0, 0, transform.c, transform.f, 0)),
            (_GEO_KEYS_TAG, "H", len(directory), directory),
        ],
    }
