"""A folder of flight photos to one GeoTIFF, here or on NodeODM, without repeating finished work."""

import hashlib
import json
import logging
from collections import Counter
from dataclasses import asdict, dataclass
from datetime import date
from pathlib import Path
from statistics import median_low
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from geocotton import __version__
from geocotton.cache import Cache, file_identity
from geocotton.compute import Compute
from geocotton.errors import GeocottonError
from geocotton.files import drafts
from geocotton.inference.model_file import read_detector
from geocotton.mosaic.align import FROM_TAGS, MATCHED, UNPLACED, Alignment, align
from geocotton.mosaic.flight import Flight, check_flight
from geocotton.mosaic.light import Light, fit_light
from geocotton.mosaic.matching import match_flight
from geocotton.mosaic.reduced import ReducedPhotos
from geocotton.mosaic.render import native_gsd_m, render
from geocotton.photos import find_photos, is_our_raster, open_photo, taken_on
from geocotton.settings import MosaicSettings
from geocotton.spreadsheet import write_csv
from geocotton.survey.inspect import holds_photos, open_mosaic

if TYPE_CHECKING:
    from geocotton.mosaic.node import Connection

log = logging.getLogger(__name__)
_OUTCOMES = {
    MATCHED: "matched",
    FROM_TAGS: "placed from its tags",
    UNPLACED: "left out: no match, and no tags to trust",
}
_UNEVEN_M = 0.15


@dataclass(frozen=True)
class MosaicReport:
    path: Path
    gsd_m: float
    photos: dict[str, str]
    """What became of every photo, by its path below the flight's folder."""
    tie_error_m: float | None
    """The median distance between where two photos put one point. NodeODM does not report it."""

    @property
    def used(self) -> list[str]:
        return [name for name, outcome in self.photos.items() if not outcome.startswith("left out")]

    @property
    def notes(self) -> list[str]:
        counts = Counter(outcome for outcome in self.photos.values() if not outcome.startswith("matched"))
        notes = [f"{count} of {len(self.photos)} photos: {outcome}." for outcome, count in counts.items()]
        if (self.tie_error_m or 0) > _UNEVEN_M:
            notes.append(
                f"Photos disagree by {self.tie_error_m:.2f} m, so the ground may be uneven. NodeODM "
                "would do better."
            )
        return notes

    def write_photo_list(self, path: Path) -> None:
        write_csv(path, pd.DataFrame(self.photos.items(), columns=["file", "outcome"]))


def flight_day(paths: list[Path]) -> date | None:
    """The middle one of the days on which a spread of the photos was taken."""
    days = []
    for path in paths[:: len(paths) // 25 + 1]:
        with open_photo(path) as image:
            days.append(taken_on(image))
    return median_low(filter(None, days)) if any(days) else None


def stitch(
    folder: Path, target: Path, work: Path, settings: MosaicSettings, compute: Compute
) -> MosaicReport:
    """Make the mosaic that is to become ``target``, inside ``work``, unless either place has it already."""
    if not folder.is_dir():
        raise GeocottonError(f"{folder} is not a folder. Give the folder of flight photos.")
    if not holds_photos(folder):
        raise GeocottonError(f"{folder} holds a finished mosaic, and not flight photos. Give it to `run`.")
    if (settings.gcp or settings.odm_option) and not settings.nodeodm:
        raise GeocottonError("--gcp and --odm-option are for NodeODM. Add --nodeodm URL, or leave them out.")
    if settings.gcp and not settings.gcp.is_file():
        raise GeocottonError(f"--gcp {settings.gcp} does not exist. Check the path.")
    folder = folder.resolve()
    paths = [path for path in find_photos(folder) if path != target.resolve() and not is_our_raster(path)]
    photos_key = (
        [(path.relative_to(folder).as_posix(), file_identity(path, 1)) for path in paths],
        settings.height,
    )
    choices = (
        settings.resolution,
        settings.nodeodm and _connection(settings.nodeodm).name,
        settings.odm_option,
        settings.gcp and file_identity(settings.gcp),
    )
    key = hashlib.sha256(repr((__version__, photos_key, choices)).encode()).hexdigest()

    own = work / "mosaics" / target.stem
    staged, record = own / "mosaic.tif", own / f"{key}.json"
    for place in (target, staged) if record.exists() else ():
        saved = json.loads(record.read_bytes())
        if place.exists() and saved["file"] == list(file_identity(place)):
            return MosaicReport(**saved["report"] | {"path": place})

    info = read_detector(settings.model).info
    with drafts(work) as scratch:
        reduced = None if settings.nodeodm else ReducedPhotos(Cache(scratch / "reduced"))
        flight = check_flight(folder, paths, settings.height, compute, bool(settings.nodeodm), reduced)
        for line in flight.describe(info.coarsest_gsd_m, info.name):
            log.info(line)
        draft = scratch / staged.name
        if reduced is None:
            outcomes, tie_error_m = _on_nodeodm(flight, settings, own / f"{key}.task", draft), None
        else:
            matches = Cache(own / "matches", photos_key)
            outcomes, tie_error_m = _built_in(flight, reduced, settings, compute, matches, draft)
        outcomes |= {path: f"left out: {reason}" for path, reason in flight.left_out.items()}
        listed = {path.relative_to(folder).as_posix(): outcomes[path] for path in paths}
        report = MosaicReport(staged, open_mosaic(draft).gsd_m, listed, tie_error_m)
        own.mkdir(parents=True, exist_ok=True)
        (scratch / record.name).write_text(
            json.dumps({"file": file_identity(draft), "report": asdict(report)}, default=str)
        )
        draft.replace(staged)
        (scratch / record.name).replace(record)
    for note in report.notes:
        log.warning(note)
    return report


def _built_in(
    flight: Flight,
    reduced: ReducedPhotos,
    settings: MosaicSettings,
    compute: Compute,
    cache: Cache,
    draft: Path,
) -> tuple[dict[Path, str], float | None]:
    if (saved := cache.get("alignment")) and (saved_light := cache.get("light")):
        alignment, light = Alignment(**saved), Light(**saved_light)
    else:
        ties, thumbnails = match_flight(flight, reduced, compute, cache)
        alignment = align(flight, ties)
        light = fit_light(flight, alignment, thumbnails)
        cache.put("alignment", vars(alignment))
        cache.put("light", vars(light))
    render(
        flight,
        alignment,
        light,
        settings.resolution / 100 if settings.resolution else native_gsd_m(flight, alignment),
        compute,
        draft,
        flight_day([photo.path for photo in flight.photos]),
    )
    outcomes = {
        photo.path: _OUTCOMES[placed] + (", blurred" if blurred else "")
        for photo, placed, blurred in zip(
            flight.photos, alignment.placed.tolist(), flight.blurred, strict=True
        )
    }
    return outcomes, float(np.median(alignment.tie_error_m)) if len(alignment.tie_error_m) else None


def _connection(url: str) -> "Connection":
    from geocotton.mosaic.node import Connection

    return Connection(url)


def _on_nodeodm(flight: Flight, settings: MosaicSettings, state: Path, draft: Path) -> dict[Path, str]:
    from geocotton.mosaic.nodeodm import fetch_mosaic, odm_options

    options = odm_options(flight, settings.resolution, settings.odm_option)
    placed = fetch_mosaic(_connection(settings.nodeodm or ""), flight, options, settings.gcp, state, draft)
    outcomes = {}
    for photo in flight.photos:
        files = flight.files_of(photo)
        # Of a multispectral capture, ODM may list only the band that it matched.
        if placed is None:
            outcome = "sent to ODM, which did not say whether it was used"
        elif any(file.path in placed for file in files):
            outcome = "matched"
        else:
            outcome = "left out: dropped by ODM"
        for file in files:
            set_aside = flight.captures and not file.band
            outcomes[file.path] = "sent to ODM, which maps the bands in its place" if set_aside else outcome
    return outcomes
