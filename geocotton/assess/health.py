"""Judging the measured cells, field by field: vigour, status, and how far the detector is to be believed."""

from dataclasses import dataclass
from enum import Enum, auto

import geopandas as gpd
import numpy as np
import pandas as pd

from geocotton.assess.canopy import compare
from geocotton.assess.cells import (
    BELOW_THRESHOLD,
    CLEAN,
    NO_CROP,
    NOT_ASSESSED,
    Lattice,
    by_field,
)
from geocotton.assess.reference import Measures, healthy_crop
from geocotton.assess.statistics import around, confidence_bins, getis_ord, ratio, wilson
from geocotton.survey.bands import INDICES, RGB

_CANOPY_COLUMNS = ("vigour", "paleness", "canopy_loss", "yellowed_share", "reddened_share", "browned_share")
_NORMAL_VIGOUR, _POOR_VIGOUR = 0.8, 0.6
_MISREAD_RATE = 0.2
"""A detector that flags more than this of a field's normal canopy says nothing about the rest of it."""
_YELLOWISH = 1.05
"""Leaves whose red is this many times their green are not green under any usual light."""


class Doubt(Enum):
    """What keeps a field's map from saying all that it might."""

    FALSE_COLOUR = auto()
    RIPENING = auto()
    NO_CANOPY = auto()
    MISREAD = auto()
    YELLOW_THROUGHOUT = auto()


@dataclass(frozen=True)
class Premises:
    """What is known of a flight before its cells are judged."""

    guessing_detector: bool = False
    """See ``DetectorInfo.guesses``."""
    false_colour: bool = False
    ripening: bool | None = None
    """None leaves it to each field's canopy."""
    bounded: bool = False
    """Whether the fields come from the user's boundary."""


def judge_cells(cells: gpd.GeoDataFrame, premises: Premises) -> tuple[gpd.GeoDataFrame, dict[str, Doubt]]:
    """Measured ``cells`` with their vigour, incidence and status, and each doubtful field's doubt.

    ``incidence`` is null wherever the detector's counts are not to be believed.
    """
    parts, doubts = [], {}
    for name, own, lattice in by_field(cells):
        judged, doubt = _judge_field(own, lattice, premises)
        parts.append(judged)
        if doubt:
            doubts[name] = doubt
    cells = cells.join(pd.concat(parts))
    cells["discolored_share"] = cells["yellowed_share"] + cells["reddened_share"] + cells["browned_share"]
    plants = cells["plants"].astype(float).where(cells["incidence"].notna()).to_numpy()
    cells["incidence_low"], cells["incidence_high"] = wilson(
        cells["symptomatic"].astype(float).to_numpy(), plants
    )

    lattice = Lattice.of(cells)
    harm = cells["incidence"] if cells["incidence"].notna().any() else 1 - cells["vigour"]
    z = lattice.pick(getis_ord(lattice.raster(harm, np.nan)))
    return cells.assign(gi_z=z, gi_bin=pd.array(confidence_bins(z), "Int32")), doubts


def rate_on_normal_canopy(cells: pd.DataFrame) -> float:
    """The share of plants that the detector flags where a field's canopy looks normal; 0 without any."""
    normal = cells[cells["vigour"] >= _NORMAL_VIGOUR]
    return float(normal["symptomatic"].sum() / max(normal["plants"].sum(), 1))


def measures_of(cells: pd.DataFrame, lattice: Lattice) -> Measures:
    def raster(column: str, fill: float = np.nan) -> np.ndarray:
        return lattice.raster(cells[column].astype(float).fillna(fill).to_numpy(np.float32), fill)

    return Measures(
        cell_m=lattice.grid.size_m,
        seen=raster("seen_m2", 0) / lattice.grid.size_m**2,
        cover=raster("canopy_cover"),
        leaf_rgb=np.stack([raster(f"leaf_{colour}") for colour in RGB]),
        ground_rgb=np.stack([raster(f"ground_{colour}") for colour in RGB]),
        roughness=raster("roughness"),
        bolls=raster("boll_share", 0),
        leaf_indices=[raster(f"leaf_{index}") for index in INDICES if cells[index].notna().any()],
    )


def _judge_field(
    cells: pd.DataFrame, lattice: Lattice, premises: Premises
) -> tuple[pd.DataFrame, Doubt | None]:
    judged, doubt = _judge_canopy(cells, lattice, premises)
    unfit = doubt in (Doubt.FALSE_COLOUR, Doubt.RIPENING)
    by_canopy = judged["vigour"].notna().to_numpy() & (not unfit)

    believed = not unfit
    if premises.guessing_detector and believed:
        if rate_on_normal_canopy(cells.join(judged["vigour"])) > _MISREAD_RATE:
            doubt = Doubt.MISREAD
        believed = doubt not in (Doubt.NO_CANOPY, Doubt.MISREAD)
    # A guessing detector is believed only on canopy, which is all that it was checked against.
    counted = (by_canopy | (not premises.guessing_detector)) & believed
    plants, sick = (np.where(counted, cells[column].astype(float), 0) for column in ("plants", "symptomatic"))
    judged["incidence"] = ratio(sick, plants)

    among_plants = lattice.pick(around(lattice.raster(np.nan_to_num(plants)))) > 0
    knows_crop = by_canopy.any() or among_plants.any()
    judged["status"] = np.select(
        [
            (sick > 0) | (by_canopy & (judged["vigour"] < _POOR_VIGOUR)),
            by_canopy | (plants > 0) | (among_plants & (cells["canopy_cover"] > 0.05)),
            knows_crop & (cells["seen_m2"] > 0.25 * lattice.grid.size_m**2),
        ],
        [BELOW_THRESHOLD, CLEAN, NO_CROP],
        NOT_ASSESSED,
    )
    return judged, None if doubt is Doubt.NO_CANOPY and knows_crop else doubt


def _judge_canopy(
    cells: pd.DataFrame, lattice: Lattice, premises: Premises
) -> tuple[pd.DataFrame, Doubt | None]:
    judged = pd.DataFrame(np.nan, cells.index, list(_CANOPY_COLUMNS))
    if premises.false_colour:
        return judged, Doubt.FALSE_COLOUR
    field = measures_of(cells, lattice)
    healthy = healthy_crop(field)
    if healthy is None:
        return judged, Doubt.RIPENING if premises.ripening else Doubt.NO_CANOPY
    seen = compare(field, healthy, premises.bounded)
    rasters = (seen.vigour, seen.paleness, seen.loss, seen.yellowed, seen.reddened, seen.browned)
    judged[list(_CANOPY_COLUMNS)] = np.column_stack([lattice.pick(raster) for raster in rasters])
    if healthy.is_ripening if premises.ripening is None else premises.ripening:
        return judged, Doubt.RIPENING
    red, green, _ = healthy.leaf_rgb
    return judged, Doubt.YELLOW_THROUGHOUT if red > _YELLOWISH * green and not field.leaf_indices else None
