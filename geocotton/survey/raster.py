"""A mosaic as 8-bit RGB with a mask, at a chosen ground resolution, whatever the file holds."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rasterio
import shapely
from affine import Affine
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from geocotton.errors import GeocottonError
from geocotton.ground import apply, corners, reproject
from geocotton.survey.band_files import band_set, stacked
from geocotton.survey.edges import EdgeTiles
from geocotton.survey.encoding import Encoding, Pixels

_NEAR_ENOUGH = 0.05
"""Pixels within this share of the wanted size are not resampled."""


@contextmanager
def opened(path: str, overview: int | None = None) -> Iterator[Any]:
    """A dataset for one thread. Any failure to read it, now or in the block, is a clear error."""
    options = {
        "GDAL_CACHEMAX": 128 << 20,
        "GDAL_HTTP_TIMEOUT": 60,
        "GDAL_HTTP_CONNECTTIMEOUT": 10,
        "GDAL_HTTP_MAX_RETRY": 2,
        "GDAL_HTTP_RETRY_DELAY": 1,
    }
    if is_remote(path):
        options["GDAL_DISABLE_READDIR_ON_OPEN"] = "EMPTY_DIR"  # type: ignore[assignment]
    warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)
    level = {} if overview is None else {"overview_level": overview}
    try:
        with rasterio.Env(**options), rasterio.open(_gdal_path(path), **level) as dataset:
            yield dataset
    except RasterioError as error:
        cause = str(error.__cause__ or error).replace(path, public_name(path))
        raise GeocottonError(
            f"Cannot read the mosaic {public_name(path)}: {cause.rstrip('.')}. Check that it is a whole "
            "GeoTIFF, and that every worker can reach it by this name."
        ) from None


def collar(dataset: Any, bands: list[int]) -> float | None:
    """Black or white filler that the file does not declare, known by a corner made of it."""
    width, height = min(dataset.width, 8), min(dataset.height, 8)
    for top in (0, dataset.height - height):
        for left in (0, dataset.width - width):
            corner = dataset.read(bands, window=Window(left, top, width, height))
            if corner.min() == corner.max() and corner.max() in (0, 255, 65535, -9999, -10000, -32767):
                return float(corner.max())
    return None


def is_remote(path: str) -> bool:
    return path.startswith(("http://", "https://", "s3://"))


def public_name(path: str) -> str:
    """A mosaic's path without the password or signature that a URL may carry."""
    if not is_remote(path):
        return path
    scheme, _, rest = path.partition("?")[0].partition("://")
    host, slash, name = rest.partition("/")
    return f"{scheme}://{host.rpartition('@')[2]}{slash}{name}"


def _gdal_path(path: str) -> str:
    if path.startswith("s3://"):
        return f"/vsis3/{path.removeprefix('s3://')}"
    files = {} if is_remote(path) else band_set(Path(path))
    return stacked(files) if files else path


@dataclass(frozen=True)
class Mosaic:
    """All that a task needs to open and place a raster."""

    path: str
    """Of several band files, the near-infrared one stands for all."""
    width: int
    height: int
    crs: str
    transform: Affine
    utm: str
    pixel_m: tuple[float, float]
    """Ground size of a pixel along the raster's own two axes."""
    encoding: Encoding
    striped: bool
    overviews: tuple[int, ...]
    notes: tuple[str, ...] = field(default=(), compare=False)

    @property
    def gsd_m(self) -> float:
        return math.sqrt(self.pixel_m[0] * self.pixel_m[1])

    def at(self, gsd_m: float) -> "View":
        steps = [gsd_m / size for size in self.pixel_m]
        x, y = (1.0 if abs(step - 1) < _NEAR_ENOUGH else step for step in steps)
        return View(self, (x, y))


@dataclass(frozen=True)
class View:
    """A mosaic resampled along its own axes. Pixel positions below are in this view's pixels."""

    mosaic: Mosaic
    step: tuple[float, float]
    """Source pixels in one pixel of the view, across and down."""

    @property
    def size(self) -> tuple[int, int]:
        return max(round(self.mosaic.width / self.step[0]), 1), max(
            round(self.mosaic.height / self.step[1]), 1
        )

    @property
    def gsd_m(self) -> float:
        return self.mosaic.gsd_m * math.sqrt(self.step[0] * self.step[1])

    @property
    def transform(self) -> Affine:
        a, b, c, d, e, f = self.mosaic.transform[:6]
        return Affine(a * self.step[0], b * self.step[1], c, d * self.step[0], e * self.step[1], f)

    def to_ground(self, pixels: np.ndarray) -> np.ndarray:
        """UTM positions of ``[..., 2]`` pixel positions."""
        return reproject(apply(self.transform, pixels), self.mosaic.crs, self.mosaic.utm)

    def to_pixels(self, ground: np.ndarray) -> np.ndarray:
        return apply(~self.transform, reproject(ground, self.mosaic.utm, self.mosaic.crs))

    def region(self, shape: shapely.Geometry) -> shapely.Geometry:
        """A UTM shape in this view's pixels."""
        return shapely.transform(shape.segmentize(20), self.to_pixels)

    def footprint(self) -> shapely.Polygon:
        """The whole raster's outline in UTM."""
        frame = shapely.Polygon(corners(np.array([0, 0, *self.size])))
        return shapely.transform(frame.segmentize(max(self.size) / 8), self.to_ground)

    def read(self, left: int, top: int, right: int, bottom: int) -> tuple[np.ndarray, np.ndarray]:
        """RGB uint8 ``[H, W, 3]`` and uint8 validity (0 or 255) of a rectangle inside the view."""
        return self.read_many([(left, top, right, bottom)])[0]

    def read_many(self, rectangles: Sequence[Sequence[int]]) -> list[tuple[np.ndarray, np.ndarray]]:
        """``read`` for several rectangles, opening the file once."""
        return [(pixels.rgb, pixels.valid) for pixels in self.read_pixels(rectangles)]

    def read_pixels(
        self, rectangles: Sequence[Sequence[int]], edges: EdgeTiles | None = None
    ) -> list[Pixels]:
        """All that the mosaic holds in each rectangle. ``edges`` must serve no other view."""
        levels = [
            level for level, factor in enumerate(self.mosaic.overviews) if factor <= min(self.step) * 1.01
        ]
        with opened(self.mosaic.path, max(levels, default=None)) as dataset:
            return [self._read(dataset, np.array(box[:2]), np.array(box[2:]), edges) for box in rectangles]

    def _read(self, dataset: Any, low: np.ndarray, high: np.ndarray, edges: EdgeTiles | None) -> Pixels:
        mosaic = self.mosaic
        width, height = (high - low).tolist()
        if self.step == (1, 1):
            return mosaic.encoding.read(dataset, Window(*low.tolist(), width, height), edges)
        size = np.array([dataset.width, dataset.height])
        step = size * self.step / (mosaic.width, mosaic.height)
        # Whole source pixels are averaged first, on a grid shared by all reads; the rest is bilinear.
        # GDAL's own resampled reads took 0.9 to 2.7 times as long, and would blend undeclared filler in.
        whole = np.maximum(step + 0.01, 1).astype(int)
        start = ((low * step // whole - 1) * whole).clip(0).astype(int)
        end = np.minimum((high * step // whole + 2) * whole, size).astype(int)
        pixels = mosaic.encoding.read(dataset, Window(*start.tolist(), *(end - start).tolist()), edges)
        scale = step / whole
        warp = np.column_stack([np.diag(scale), (low * step - start) / whole + scale / 2 - 0.5])
        return pixels.resampled(lambda layer: _warp(shrink(layer, *whole.tolist()), warp, width, height))

    def around(self, shape: shapely.Geometry) -> tuple[int, int, int, int] | None:
        """The rectangle of the view that holds a UTM shape, or None if the view misses it."""
        pixels = self.to_pixels(shapely.get_coordinates(shape))
        low, high = (
            edge.round().clip(0, self.size).astype(int).tolist() for edge in (pixels.min(0), pixels.max(0))
        )
        return (low[0], low[1], high[0], high[1]) if low[0] < high[0] and low[1] < high[1] else None


def shrink(image: np.ndarray, across: int, down: int) -> np.ndarray:
    """The mean of each ``across`` by ``down`` group of pixels, with the last ones repeated to fill."""
    if across == down == 1:
        return image
    height, width = image.shape[:2]
    if height % down or width % across:
        image = cv2.copyMakeBorder(image, 0, -height % down, 0, -width % across, cv2.BORDER_REPLICATE)
    while across % 2 == down % 2 == 0 and across * down > 4:  # halving has a much faster path
        image, across, down = shrink(image, 2, 2), across // 2, down // 2
    return cv2.resize(image, (image.shape[1] // across, image.shape[0] // down), interpolation=cv2.INTER_AREA)


def _warp(image: np.ndarray, warp: np.ndarray, width: int, height: int) -> np.ndarray:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, warp, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE)
