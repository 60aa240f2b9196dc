"""The flight check: which photos can be used, and what they will give."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from geocotton.compute import THREADS, Compute
from geocotton.errors import GeocottonError
from geocotton.graph import groups_of
from geocotton.ground import WGS84, reproject, utm_crs
from geocotton.mosaic.cameras import is_multispectral, not_in_colour, twins, whole_captures
from geocotton.mosaic.reduced import Reduced, ReducedPhotos, reduce_photo
from geocotton.mosaic.tags import Photo, read_photo
from geocotton.survey.canopy import COARSEST_CANOPY_M

MIN_PHOTOS = 3
MAX_FLIGHT_PHOTOS = 30_000
MAX_TILT_DEG = 25
_BLURRED = 0.72
"""Of the flight's median sharpness."""
_CORE_SECONDS_PER_MP = 0.03
_GB_PER_MOSAIC_MP, _GB_PER_REDUCED_PHOTO = 0.005, 0.0012


@dataclass(frozen=True)
class Flight:
    """The usable photos of one field, and why the others are not."""

    folder: Path
    photos: list[Photo]
    xy: np.ndarray
    crs: str
    blurred: np.ndarray
    left_out: dict[Path, str]
    captures: dict[Path, list[Photo]]
    """For a multispectral flight, all the files of the capture that each of ``photos`` stands for."""

    def files_of(self, photo: Photo) -> list[Photo]:
        return self.captures.get(photo.path, [photo])

    @property
    def heights_m(self) -> np.ndarray:
        """NaN where the tags do not say."""
        return np.array([photo.height_m for photo in self.photos], float)

    @property
    def gsd_m(self) -> float | None:
        sizes = [p.height_m / (p.focal * p.long_px) for p in self.photos if p.height_m]
        return float(np.median(sizes)) if sizes else None

    @property
    def footprint_m(self) -> tuple[float, float] | None:
        """The long and short side of a photo on the ground."""
        long, short = np.median([(p.long_px, min(p.width, p.height)) for p in self.photos], axis=0)
        return (long * self.gsd_m, short * self.gsd_m) if self.gsd_m else None

    def overlap(self) -> tuple[float, float | None] | None:
        """Typical front and side overlap, for a camera whose long side lies across the track."""
        if not self.footprint_m:
            return None
        order = np.argsort([photo.taken for photo in self.photos], kind="stable")
        xy = self.xy[order] @ (1, 1j)
        step = np.diff(xy)
        track = np.exp(0.5j * np.angle((step**2 / (np.abs(step) ** 2 + 1e-9)).sum()))
        near = KDTree(self.xy[order]).query(self.xy[order], min(len(xy), 16))[1]
        offset = (xy[near] - xy[:, None]) / track
        beside = np.where(np.abs(offset.imag) > 1.5 * np.abs(offset.real), np.abs(offset.imag), np.inf).min(1)
        side = 1 - np.median(beside) / self.footprint_m[0] if np.isfinite(np.median(beside)) else None
        return max(1 - np.median(np.abs(step)) / self.footprint_m[1], 0), side and max(side, 0)

    def describe(self, coarsest_gsd_m: float, model: str) -> list[str]:
        """The flight check in words."""
        bands = ", ".join(file.band for file in self.files_of(self.photos[0]) if file.band)
        what = f"multispectral captures ({bands})" if bands else "photos"
        lines = [f"{len(self.photos)} {what} with GPS will be used; {int(self.blurred.sum())} look blurred."]
        lines += [f"{count} left out: {reason}." for reason, count in Counter(self.left_out.values()).items()]
        overlap = self.overlap()
        if self.gsd_m and overlap:
            side = "" if overlap[1] is None else f" and {overlap[1]:.0%} to the side"
            lines.append(
                f"Height {np.nanmedian(self.heights_m):.0f} m, {100 * self.gsd_m:.1f} cm a pixel, "
                f"overlap about {overlap[0]:.0%} ahead{side}."
            )
            lines.append(self._what_it_shows(self.gsd_m, coarsest_gsd_m, model))
        else:
            lines.append(
                "The tags give no height, so the resolution will come from the matches. --height states it."
            )
        if not bands:
            megapixels = sum(photo.width * photo.height for photo in self.photos) / 1e6
            new_share = (1 - overlap[0]) * (1 - (overlap[1] or 0)) if overlap else 0.25
            disk_gb = megapixels * new_share * _GB_PER_MOSAIC_MP + len(self.photos) * _GB_PER_REDUCED_PHOTO
            lines.append(
                "The built-in stitcher needs about "
                f"{max(megapixels * _CORE_SECONDS_PER_MP / THREADS / 60, 1):.0f} min and "
                f"{max(disk_gb, 0.1):.1f} GB of disk; NodeODM takes ten times as long or more."
            )
        return lines

    def _what_it_shows(self, gsd_m: float, coarsest_gsd_m: float, model: str) -> str:
        if gsd_m > COARSEST_CANOPY_M:
            return (
                f"This is coarser than the {100 * COARSEST_CANOPY_M:g} cm up to which patches are found "
                "from the canopy, so small ones will be missed."
            )
        if self.captures:
            return "This resolution suits finding patches from the canopy's NDVI."
        suits = "This resolution suits finding patches from the canopy"
        if gsd_m <= 1.05 * coarsest_gsd_m:
            return f"{suits}, and {model} adds single plants."
        return f"{suits}. At {100 * coarsest_gsd_m:g} cm or finer, {model} would add single plants."


class _Sorting:
    """A card's photos, on their way to being used or left out."""

    def __init__(self, folder: Path, photos: list[Photo], left_out: dict[Path, str]) -> None:
        self.folder, self.photos, self.left_out = folder, photos, left_out
        self.captures: dict[Path, list[Photo]] = {}

    def drop(self, reason: str, unusable: Iterable[bool]) -> None:
        """Leave photos out, each with the other files of its capture, and refuse if too few remain."""
        for photo in compress(self.photos, unusable):
            self.left_out |= {file.path: reason for file in self.captures.pop(photo.path, [photo])}
        self.photos = [photo for photo in self.photos if photo.path not in self.left_out]
        if len(self.photos) < MIN_PHOTOS:
            counts = "".join(f" {n} left out: {why}." for why, n in Counter(self.left_out.values()).items())
            raise GeocottonError(
                f"{self.folder} has {len(self.photos)} usable photos, and a mosaic needs at least "
                f"{MIN_PHOTOS}.{counts} Give the whole flight, as the original files from the drone's card."
            )

    def drop_copies(self) -> None:
        contents = [replace(photo, path=self.folder) for photo in self.photos]
        first = {content: index for index, content in reversed(list(enumerate(contents)))}
        self.drop("a copy of another photo", [first[content] != i for i, content in enumerate(contents)])

    def keep_rgb(self, takes_bands: bool) -> None:
        if takes_bands:
            reason = "a single band, on a card without both red and near infrared"
        else:
            reason = (
                "a multispectral band. The built-in stitcher used the RGB photos only; --nodeodm takes bands"
            )
            if is_multispectral(self.photos) and sum(photo.is_rgb for photo in self.photos) < MIN_PHOTOS:
                raise GeocottonError(
                    f"{self.folder} holds a multispectral camera's bands and no RGB photos, and the built-in "
                    "stitcher takes RGB photos only. Add --nodeodm URL, or give the mosaic that PIX4D, "
                    "DJI Terra or WebODM makes of this card."
                )
        self.drop("from a thermal camera", [photo.thermal for photo in self.photos])
        self.drop(reason, [bool(photo.band) for photo in self.photos])
        self.drop("not in colour", not_in_colour(self.photos))

    def keep_captures(self) -> None:
        """From here on, one file of each multispectral capture stands for all of them."""
        self.drop_copies()
        captures = whole_captures(self.photos)
        taken = {file.path for capture in captures for file in capture}
        self.drop(
            "its capture lacks a band", [bool(file.band) and file.path not in taken for file in self.photos]
        )
        self.drop(
            "not a band, and ODM maps this card from its bands",
            [file.path not in taken for file in self.photos],
        )
        self.photos = [capture[0] for capture in captures]
        self.captures = {capture[0].path: capture for capture in captures}
        self.drop(
            "of the calibration panel", [any(file.of_panel for file in capture) for capture in captures]
        )

    def places(self) -> tuple[np.ndarray, str]:
        """Where the photos were taken, in metres, and the CRS of that."""
        degrees = np.array([(photo.longitude, photo.latitude) for photo in self.photos])
        crs = utm_crs(*degrees[np.argsort(degrees[:, 0])[len(degrees) // 2]])
        return np.nan_to_num(reproject(degrees, WGS84, crs), posinf=1e9, neginf=-1e9), crs


def check_flight(
    folder: Path,
    paths: list[Path],
    height_m: float | None,
    compute: Compute,
    takes_bands: bool = False,
    reduced: ReducedPhotos | None = None,
) -> Flight:
    """Read every photo once, and refuse a set that cannot make one mosaic.

    For a stitcher that ``takes_bands``, a multispectral card is kept whole. For one that matches photos
    here, their small pictures go into ``reduced``.
    """
    if len(paths) > MAX_FLIGHT_PHOTOS:
        raise GeocottonError(
            f"{folder} is over the limit of {MAX_FLIGHT_PHOTOS:,} photos for one mosaic. Split it by field."
        )
    read = _read_all(paths, compute, reduced)
    card = _Sorting(
        folder,
        [replace(photo, height_m=height_m) if height_m else photo for photo in read if photo],
        {path: "damaged or not a photo" for path, photo in zip(paths, read, strict=True) if photo is None},
    )
    if takes_bands and is_multispectral(card.photos):
        card.keep_captures()
    else:
        card.keep_rgb(takes_bands)
    card.drop("no GPS position", [photo.latitude is None for photo in card.photos])
    card.drop("oblique", [(photo.tilt_deg or 0) > MAX_TILT_DEG for photo in card.photos])
    card.drop_copies()
    card.drop("a second camera's view of the same place", twins(card.photos, card.places()[0]))

    usual_m = float(np.median([photo.height_m or 0 for photo in card.photos]))
    if usual_m < 2:  # not stated, or the drone took off above the field
        card.photos = [replace(photo, height_m=None) for photo in card.photos]
    else:
        low = [photo.height_m is not None and photo.height_m < 0.4 * usual_m for photo in card.photos]
        card.drop("taken near the ground", low)
        main = Counter(photo.camera for photo in card.photos).most_common(1)[0][0]
        focal = next(photo.focal for photo in card.photos if photo.camera == main)
        card.drop("taken with a zoom lens", [photo.focal > 2 * focal for photo in card.photos])

    xy, crs = card.places()
    stray = _strays(folder, card.photos, xy, max(100, 3 * usual_m))
    card.drop("far from the rest", stray)
    if np.ptp(xy[~stray], axis=0).max() < 1:
        raise GeocottonError(
            f"All photos in {folder} have the same GPS position. Give a mapping flight's photos."
        )
    sharpness = np.array([photo.sharpness for photo in card.photos])
    blurred = sharpness < _BLURRED * np.median(sharpness)
    return Flight(folder, card.photos, xy[~stray], crs, blurred, card.left_out, card.captures)


def _read_all(paths: list[Path], compute: Compute, reduced: ReducedPhotos | None) -> list[Photo | None]:
    photos: list[Photo | None] = [None] * len(paths)

    def receive(index: int, read: tuple[Photo, Reduced] | None) -> None:
        if read:
            photos[index], picture = read
            if reduced:
                reduced.keep(paths[index], picture)

    compute.each("Checking photos", _read_or_none, None, paths, receive)
    return photos


def _read_or_none(_: None, path: Path) -> tuple[Photo, Reduced] | None:
    if not path.is_file():
        raise GeocottonError(
            f"A worker cannot find {path}. Keep the photos at a path that all workers share."
        )
    try:
        picture = reduce_photo(path)
        return read_photo(path, picture), picture
    except GeocottonError:
        return None


def _strays(folder: Path, photos: list[Photo], xy: np.ndarray, link_m: float) -> np.ndarray:
    """Single photos far from the flight. A second whole flight is refused."""
    squares, square_of = np.unique(xy // link_m, axis=0, return_inverse=True)
    group = groups_of(KDTree(squares).query_pairs(1.5, output_type="ndarray"), len(squares))[
        square_of.ravel()
    ]
    (main, size), *others = Counter(group.tolist()).most_common()
    if others and others[0][1] >= MIN_PHOTOS:
        a, b = (np.flatnonzero(group == label) for label in (main, others[0][0]))
        raise GeocottonError(
            f"{folder} holds separate fields, {np.linalg.norm(xy[a].mean(0) - xy[b].mean(0)) / 1000:,.1f} "
            f"km apart: {size} photos from {photos[a[0]].path.relative_to(folder)} and {len(b)} from "
            f"{photos[b[0]].path.relative_to(folder)}. Put each field in a folder of its own."
        )
    return group != main
