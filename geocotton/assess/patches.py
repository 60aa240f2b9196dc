"""Which cells are sick, by their canopy or their plants, and how they join into patches with a symptom."""

from dataclasses import dataclass, replace

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.special import bdtrc

from geocotton.assess.canopy import severity, share_gone, sick_cells
from geocotton.assess.cells import HOTSPOT, NO_CROP, NOT_ASSESSED, Lattice, by_field
from geocotton.assess.health import rate_on_normal_canopy
from geocotton.assess.infill import filled_in
from geocotton.assess.scales import CHANCE_PATCHES, EIGHT_WAYS, without_specks
from geocotton.assess.statistics import around

YELLOWING, BROWNING, REDDENING, THIN, GAP, SPOTS = (
    "yellowing",
    "browning",
    "reddening",
    "thin",
    "gap",
    "spots",
)
_CHANCE = 0.002
"""How often false alarms alone may pass each of three tests: together, under 1% of clean cells."""
_WELL_ABOVE = 3
"""A guessing detector must flag this many times its own rate on the field's normal canopy."""
_UNEVEN = 2
"""Its false alarms gather where light or soil differ, so chance is judged at this many times that rate."""
_BARE = 0.7
"""A cell that has lost this much is bare. A patch with a third of its loss in such cells is a gap."""
_GAP_BURDEN = 0.3
"""Bare ground ranks below sick plants, for which something may yet be done."""


@dataclass(frozen=True)
class Thresholds:
    incidence: float
    false_alarm_rate: float
    min_plants: int
    discolored: float
    guessing_detector: bool = False
    """See ``DetectorInfo.guesses``."""


def default_incidence(false_alarm_rate: float) -> float:
    return min(max(0.2, 2 * false_alarm_rate), (1 + false_alarm_rate) / 2)


def mark_patches(cells: gpd.GeoDataFrame, thresholds: Thresholds) -> gpd.GeoDataFrame:
    """Judged ``cells`` with a ``patch`` number, 1 for the worst or else 0, and their patch's ``symptom``."""
    sick = pd.Series(False, cells.index)
    for _, own, lattice in by_field(cells):
        by_canopy = _by_canopy(own, lattice, thresholds.discolored)
        sick[own.index] = lattice.pick(by_canopy | _by_plants(own, lattice, thresholds, by_canopy))
    return number_patches(cells.assign(status=cells["status"].mask(sick, HOTSPOT), taught=None))


def number_patches(cells: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """``cells`` with the ``patch`` and ``symptom`` of those whose status is ``hotspot``.

    A patch ends at its field's edge, and where the name that its cells were ``taught`` changes.
    """
    hot = cells[cells["status"] == HOTSPOT]
    if hot.empty:
        return cells.assign(patch=np.int32(0), symptom=None, gap=False)
    lattice, label = Lattice.of(hot), pd.Series(0, hot.index)
    for members in hot.groupby(["field", hot["taught"].fillna("")]).indices.values():
        part = lattice.part(members)
        labels, _ = ndimage.label(part.raster(np.ones(len(members), bool)), EIGHT_WAYS)
        label.iloc[members] = part.pick(labels) + label.max()

    by_eye = severity(hot["paleness"].to_numpy(), hot["canopy_loss"].to_numpy())
    harm = np.fmax(hot["incidence"], by_eye)
    symptom = label.map(_symptoms(hot, label, visible=by_eye >= harm / 2))
    burden = hot["seen_m2"] * harm * np.where(symptom == GAP, _GAP_BURDEN, 1)
    patch = label.map(burden.groupby(label).sum().rank(method="first", ascending=False))
    symptom = symptom.reindex(cells.index)
    return cells.assign(
        patch=patch.reindex(cells.index, fill_value=0).astype(np.int32), symptom=symptom, gap=symptom == GAP
    )


def _by_canopy(cells: pd.DataFrame, lattice: Lattice, threshold: float) -> np.ndarray:
    cell_m = lattice.grid.size_m
    return sick_cells(
        lattice.raster(cells["paleness"], np.nan),
        lattice.raster(cells["canopy_loss"], np.nan),
        seen=lattice.raster(cells["seen_m2"]) / cell_m**2,
        cover=lattice.raster(cells["canopy_cover"]),
        planted=lattice.raster((cells["vigour"].notna() & (cells["status"] != NOT_ASSESSED)).to_numpy()),
        cell_m=cell_m,
        threshold=threshold,
    )


def _by_plants(
    cells: pd.DataFrame, lattice: Lattice, thresholds: Thresholds, by_canopy: np.ndarray
) -> np.ndarray:
    believed = cells["incidence"].notna()
    if not believed.any():
        return np.zeros(lattice.grid.shape, bool)
    plants, sick = (lattice.raster(cells[column].where(believed)) for column in ("plants", "symptomatic"))
    crop = lattice.raster((~cells["status"].isin([NO_CROP, NOT_ASSESSED])).to_numpy())
    if not thresholds.guessing_detector:
        return _by_incidence(plants, sick, crop, thresholds, _CHANCE)

    own_rate = rate_on_normal_canopy(cells)
    stricter = replace(
        thresholds,
        incidence=max(thresholds.incidence, _WELL_ABOVE * own_rate),
        false_alarm_rate=min(max(thresholds.false_alarm_rate, _UNEVEN * own_rate), 1),
    )
    # The sick plants of a patch that canopy has found must not vouch for false alarms beside it.
    chance = min(_CHANCE, CHANCE_PATCHES / believed.sum())
    hot = _by_incidence(plants * ~by_canopy, sick * ~by_canopy, crop, stricter, chance)
    return without_specks(hot, lattice.raster(cells["incidence"]) / stricter.incidence, lattice.grid.size_m)


def _by_incidence(
    plants: np.ndarray, sick: np.ndarray, crop: np.ndarray, thresholds: Thresholds, chance: float
) -> np.ndarray:
    """A cell over the threshold is hot if its sick plants, alone or with those nearby, are beyond chance."""

    def convincing(cells: int) -> np.ndarray:
        hits, trials = around(sick, cells).round().astype(int), around(plants, cells).round().astype(int)
        passed = (hits >= thresholds.min_plants) & (hits >= thresholds.incidence * trials - 1e-9)
        passed[passed] = bdtrc(hits[passed] - 1, trials[passed], thresholds.false_alarm_rate) <= chance
        return passed

    nearby = convincing(1) | convincing(2)
    hot = (sick > 0) & (sick >= thresholds.incidence * plants - 1e-9) & (convincing(0) | nearby)
    return filled_in(hot, nearby, plants, sick, crop)


def _symptoms(cells: pd.DataFrame, label: pd.Series, visible: pd.Series) -> pd.Series:
    """For each label, what accounts for most of the green that its ``cells`` have lost."""
    loss = cells["canopy_loss"].fillna(0).clip(0, 1)
    red, brown = cells["reddened_share"] > 0, cells["browned_share"] > 0
    shares = {
        YELLOWING: cells["paleness"].fillna(0).clip(0, 1) * (1 - loss),
        BROWNING: loss * brown,
        REDDENING: loss * red,
        THIN: loss * ~(red | brown),
    }
    totals = pd.DataFrame(shares).mul(cells["seen_m2"], axis=0).groupby(label).sum()
    names = totals.idxmax(axis=1).where(totals.any(axis=1))
    gone = share_gone(loss.to_numpy(), cells["canopy_cover"].to_numpy())
    is_bare = (loss * (gone >= _BARE)).groupby(label).sum() >= loss.groupby(label).sum() / 3
    # A wide, sparse scatter of flagged plants is not named after one small spot in it.
    return names.mask((names == THIN) & is_bare, GAP).where(visible.groupby(label).mean() >= 0.25, SPOTS)
