"""Working out what a raster holds: where it lies, which bands are colour, and what is masked."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pyproj.exceptions import ProjError
from rasterio.enums import MaskFlags
from rasterio.windows import Window

from geocotton.errors import GeocottonError
from geocotton.ground import WGS84, apply, reproject, utm_crs
from geocotton.survey.raster import Encoding, Mosaic, is_remote, opened, public_name

MAX_PIXELS = 500 * 10**9
MAX_GSD_M = 1.0
SAMPLE_PX = 128
_ENOUGH_PX = 100_000
_DARK, _TYPICAL = 35, 105
"""A median brightness under the first, out of 255, is stretched to the second."""


def open_mosaic(source: str | Path, bands: str | None = None) -> Mosaic:
    """Inspect a GeoTIFF, given as a path or an HTTP or S3 URL. ``bands`` is like ``"3,2,1"``."""
    path = str(source)
    if not is_remote(path):
        if not Path(path).is_file():
            raise GeocottonError(f"{path} is not a file. Give a GeoTIFF mosaic.")
        path = str(Path(path).resolve())
    name = public_name(path)
    with opened(path) as dataset:
        if dataset.count < 3:
            raise GeocottonError(
                f"{name} has {dataset.count} band(s), but red, green and blue are needed. "
                "Export the colour orthomosaic, not a height model or an index."
            )
        if dataset.width * dataset.height > MAX_PIXELS:
            raise GeocottonError(f"{name} is over the limit of 500 gigapixels. Split it by field.")
        utm, pixel_m = _place(dataset, name)
        encoding, notes = _encoding(dataset, name, bands)
        crs = utm if dataset.crs.to_string() == utm else dataset.crs.to_wkt()
        striped = dataset.block_shapes[0][1] == dataset.width
        overviews = tuple(dataset.overviews(encoding.bands[0]))
        return Mosaic(
            path,
            dataset.width,
            dataset.height,
            crs,
            dataset.transform,
            utm,
            pixel_m,
            encoding,
            striped,
            overviews,
            notes,
        )


def _place(dataset: Any, name: str) -> tuple[str, tuple[float, float]]:
    """The UTM zone, and a pixel's size measured there: units of the CRS itself may be anything."""
    if not dataset.crs or dataset.transform.is_identity or dataset.transform.is_degenerate:
        raise GeocottonError(
            f"{name} has no coordinate system (CRS) or position, so nothing in it can be mapped. Export it "
            "again as a georeferenced GeoTIFF, or assign its CRS in QGIS."
        )
    crs = dataset.crs.to_wkt()
    probes = apply(dataset.transform, np.array([[0, 0], [1, 0], [0, 1]]) + np.array(dataset.shape[::-1]) / 2)
    try:
        longitude, latitude = reproject(probes[0], crs, WGS84)
    except ProjError:
        longitude = latitude = np.nan
    if not (abs(latitude) <= 84 and abs(longitude) <= 360):
        raise GeocottonError(
            f"The CRS of {name} does not put it anywhere on Earth. Assign the right CRS in QGIS."
        )
    utm = utm_crs(longitude, latitude)
    ground = reproject(probes, crs, utm)
    across, down = np.linalg.norm(ground[1:] - ground[0], axis=1).tolist()
    if not (min(across, down) >= 1e-4 and max(across, down) <= MAX_GSD_M * 1.01):
        raise GeocottonError(
            f"{name} has pixels of {max(across, down):.3g} m; geocotton needs 0.1 mm to 1 m. Check its CRS, "
            "or export the mosaic at full resolution."
        )
    return utm, (across, down)


def sample_windows(
    left: int, top: int, right: int, bottom: int, side: int
) -> Iterator[list[tuple[int, ...]]]:
    """Ever denser, evenly spread sets of squares in a rectangle, for a caller to stop when it has enough."""
    for count in (5, 12, 32):
        spans = []
        for low, high in ((left, right), (top, bottom)):
            n = min(count, -(-(high - low) // side))
            starts = low + ((np.arange(n) + 0.5) * (high - low) / n - side / 2).astype(int)
            spans.append([(max(start, low), min(start + side, high)) for start in starts.tolist()])
        yield [(x0, y0, x1, y1) for y0, y1 in spans[1] for x0, x1 in spans[0]]


def _encoding(dataset: Any, name: str, chosen: str | None) -> tuple[Encoding, tuple[str, ...]]:
    roles = [role.name for role in dataset.colorinterp]
    bands, named = _colour_bands(dataset, name, roles, chosen)
    flags = dataset.mask_flag_enums[bands[0] - 1]
    encoding = Encoding(
        bands,
        alpha=roles.index("alpha") + 1 if "alpha" in roles else None,
        mask_band=MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags,
        nodata=None if dataset.nodata is None or np.isnan(dataset.nodata) else dataset.nodata,
    )
    if encoding.alpha is None and dataset.count not in bands and _is_mask(dataset, dataset.count):
        encoding = replace(encoding, alpha=dataset.count)
    if encoding == Encoding(bands):
        encoding = replace(encoding, nodata=_collar(dataset, bands))
    guessed = not named and dataset.count > 4
    if dataset.dtypes[0] == "uint8" and not guessed:
        return encoding, ()

    colours = _valid_colours(dataset, encoding)
    if not colours.size:
        return encoding, ()
    # Soil and leaves are both redder than they are blue.
    if guessed and np.median(colours[2]) > np.median(colours[0]):
        raise GeocottonError(
            f"{name} has {dataset.count} unnamed bands, and the first three do not look like red, green "
            "and blue. Name them with --bands, such as --bands 3,2,1."
        )
    notes = ("The bands are unnamed; 1, 2 and 3 were taken as red, green and blue.",) if guessed else ()
    return encoding if dataset.dtypes[0] == "uint8" else replace(encoding, white=_white(colours)), notes


def _colour_bands(
    dataset: Any, name: str, roles: list[str], chosen: str | None
) -> tuple[tuple[int, ...], bool]:
    """The red, green and blue band numbers, and whether anything said so."""
    if chosen:
        bands = tuple(int(number) for number in chosen.split(","))
        if not all(1 <= band <= dataset.count for band in bands):
            raise GeocottonError(
                f"--bands {chosen}: {name} has bands 1 to {dataset.count}. Choose among them."
            )
        return bands, True
    for labels in ([(text or "").strip().lower() for text in dataset.descriptions], roles):
        if {"red", "green", "blue"} <= set(labels):
            return tuple(labels.index(colour) + 1 for colour in ("red", "green", "blue")), True
    return (1, 2, 3), False


def _is_mask(dataset: Any, band: int) -> bool:
    """A mask is all or nothing nearly everywhere; near infrared is not."""
    squares = next(sample_windows(0, 0, dataset.width, dataset.height, SAMPLE_PX))
    values = np.concatenate([dataset.read(band, window=_window(square)).ravel() for square in squares])
    full = values.max()
    return full in (1, 255, 65535) and np.isin(values, (0, full)).mean() > 0.95


def _collar(dataset: Any, bands: tuple[int, ...]) -> float | None:
    """Black or white filler that the file does not declare, known by a corner made of it."""
    width, height = min(dataset.width, 8), min(dataset.height, 8)
    for top in (0, dataset.height - height):
        for left in (0, dataset.width - width):
            corner = dataset.read(bands, window=Window(left, top, width, height))
            if corner.min() == corner.max() and corner.max() in (0, 255, 65535, -9999, -10000, -32767):
                return float(corner.max())
    return None


def _valid_colours(dataset: Any, encoding: Encoding) -> np.ndarray:
    for squares in sample_windows(0, 0, dataset.width, dataset.height, SAMPLE_PX):
        reads = (encoding.raw(dataset, _window(square)) for square in squares)
        colours = np.hstack([planes[:, valid > 0] for planes, valid in reads])
        if colours.shape[1] >= min(_ENOUGH_PX, dataset.width * dataset.height / 10):
            break
    return colours


def _white(colours: np.ndarray) -> float:
    """The stored value of white: the usual one for the data's range, unless that leaves it dark."""
    median, top = np.percentile(colours, [50, 99.9])
    white = next((usual for usual in (1, 255, 4095, 65535) if top <= usual * 1.2), top)
    if median * 255 / white < _DARK and top > 0:
        white = min(max(median * 255 / _TYPICAL, top), white)
    return float(white)


def _window(square: tuple[int, ...]) -> Window:
    return Window(square[0], square[1], square[2] - square[0], square[3] - square[1])
