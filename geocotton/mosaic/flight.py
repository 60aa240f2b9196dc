"""The flight check: which photos can be used, and what they will give."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from geocotton.compute import THREADS, Compute
from geocotton.errors import GeocottonError
from geocotton.graph import groups_of
from geocotton.ground import WGS84, reproject, utm_crs
from geocotton.mosaic.tags import Photo, read_photo

MIN_PHOTOS = 3
MAX_FLIGHT_PHOTOS = 30_000
MAX_TILT_DEG = 25
_BLURRED = 0.72
"""Of the flight's median sharpness."""
_CORE_SECONDS_PER_MP = 0.1


@dataclass(frozen=True)
class Flight:
    """The usable photos of one field, and why the others are not."""

    folder: Path
    photos: list[Photo]
    xy: np.ndarray
    crs: str
    blurred: np.ndarray
    left_out: dict[Path, str]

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
        lines = [f"{len(self.photos)} photos with GPS will be used; {int(self.blurred.sum())} look blurred."]
        lines += [f"{count} left out: {reason}." for reason, count in Counter(self.left_out.values()).items()]
        megapixels = sum(photo.width * photo.height for photo in self.photos) / 1e6
        overlap = self.overlap()
        if self.gsd_m and overlap:
            side = "" if overlap[1] is None else f" and {overlap[1]:.0%} to the side"
            lines.append(
                f"Height {np.nanmedian(self.heights_m):.0f} m, {100 * self.gsd_m:.1f} cm a pixel, "
                f"overlap about {overlap[0]:.0%} ahead{side}."
            )
            fine = self.gsd_m <= 1.05 * coarsest_gsd_m
            lines.append(
                f"{model} can work at this resolution."
                if fine
                else (
                    f"{model} needs {100 * coarsest_gsd_m:g} cm or finer, so only canopy colour can be "
                    "mapped."
                )
            )
        else:
            lines.append(
                "The tags give no height, so the resolution will come from the matches. --height states it."
            )
        new_share = (1 - overlap[0]) * (1 - (overlap[1] or 0)) if overlap else 0.25
        lines.append(
            "The built-in stitcher needs about "
            f"{max(megapixels * _CORE_SECONDS_PER_MP / THREADS / 60, 1):.0f} min and "
            f"{max(megapixels * new_share * 0.008, 0.1):.1f} GB of disk; NodeODM takes ten times as "
            "long or more."
        )
        return lines


def check_flight(folder: Path, paths: list[Path], height_m: float | None, compute: Compute) -> Flight:
    """Read every photo once, and refuse a set that cannot make one mosaic."""
    if len(paths) > MAX_FLIGHT_PHOTOS:
        raise GeocottonError(
            f"{folder} is over the limit of {MAX_FLIGHT_PHOTOS:,} photos for one mosaic. Split it by field."
        )
    read = compute.map("Checking photos", _read_or_none, None, paths)
    left_out = {
        path: "damaged or not a photo" for path, photo in zip(paths, read, strict=True) if photo is None
    }
    photos = [replace(photo, height_m=height_m) if height_m else photo for photo in read if photo]

    def drop(reason: str, unusable: list[bool] | np.ndarray) -> None:
        left_out.update({photo.path: reason for photo, bad in zip(photos, unusable, strict=True) if bad})
        photos[:] = [photo for photo in photos if photo.path not in left_out]
        if len(photos) < MIN_PHOTOS:
            counts = "".join(f" {n} left out: {why}." for why, n in Counter(left_out.values()).items())
            raise GeocottonError(
                f"{folder} has {len(photos)} usable photos, and a mosaic needs at least "
                f"{MIN_PHOTOS}.{counts} Give the whole flight, as the original files from the drone's card."
            )

    drop("not in colour", [not photo.colour for photo in photos])
    drop("no GPS position", [photo.latitude is None for photo in photos])
    drop("oblique", [(photo.tilt_deg or 0) > MAX_TILT_DEG for photo in photos])
    originals = {replace(photo, path=folder): photo.path for photo in reversed(photos)}
    drop(
        "a copy of another photo", [originals[replace(photo, path=folder)] != photo.path for photo in photos]
    )
    usual_m = np.median([photo.height_m or 0 for photo in photos])
    if usual_m < 2:  # not stated, or the drone took off above the field
        photos[:] = [replace(photo, height_m=None) for photo in photos]
    drop(
        "taken near the ground",
        [photo.height_m is not None and photo.height_m < 0.4 * usual_m for photo in photos],
    )
    if len(photos) > 1 and usual_m >= 2:
        main = Counter(photo.camera for photo in photos).most_common(1)[0][0]
        focal = next(photo.focal for photo in photos if photo.camera == main)
        drop("taken with a zoom lens", [photo.focal > 2 * focal for photo in photos])

    places = np.array([(photo.longitude, photo.latitude) for photo in photos])
    crs = utm_crs(*places[np.argsort(places[:, 0])[len(places) // 2]])
    xy = np.nan_to_num(reproject(places, WGS84, crs), posinf=1e9, neginf=-1e9)
    stray = _strays(folder, photos, xy, max(100, 3 * float(usual_m)))
    drop("far from the rest", stray)
    if np.ptp(xy[~stray], axis=0).max() < 1:
        raise GeocottonError(
            f"All photos in {folder} have the same GPS position. Give a mapping flight's photos."
        )
    sharpness = np.array([photo.sharpness for photo in photos])
    return Flight(folder, photos, xy[~stray], crs, sharpness < _BLURRED * np.median(sharpness), left_out)


def _read_or_none(_: None, path: Path) -> Photo | None:
    if not path.is_file():
        raise GeocottonError(
            f"A worker cannot find {path}. Keep the photos at a path that all workers share."
        )
    try:
        return read_photo(path)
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
