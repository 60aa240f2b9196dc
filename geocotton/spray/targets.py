"""Which ground is to be treated for a condition, and on whose word."""

import re
from collections.abc import Iterable

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geocotton.assess.hotspots import affected_share
from geocotton.conditions import CONFIRMED, CONTRADICTED, SUSPECTED, readable
from geocotton.errors import GeocottonError
from geocotton.evidence.counts import Counts, is_below
from geocotton.geometry import merged, parts
from geocotton.settings import SpraySettings
from geocotton.spray.options import read_rate_classes, without_spikes
from geocotton.store.result import Result
from geocotton.store.schema import RULE_IN

_DECIDERS = {"photo": "confirmed by photo", "scout": "confirmed by a scout"}


def has_condition(hotspots: gpd.GeoDataFrame, condition: str) -> pd.Series:
    also = [condition in (names or "").split() for names in hotspots["also_found"]]
    return (hotspots["condition"] == condition) | np.array(also, bool)


def suspected_of(hotspots: gpd.GeoDataFrame, condition: str) -> pd.Series:
    """Those that the air alone names so, or guesses to be so."""
    named = has_condition(hotspots, condition) | (hotspots["aerial_condition"] == condition)
    return named & (hotspots["evidence"] == SUSPECTED)


def due(hotspots: gpd.GeoDataFrame, condition: str, counts: Counts) -> pd.Series:
    """Those that are treated by default: confirmed, and not counted below the threshold."""
    confirmed = has_condition(hotspots, condition) & (hotspots["evidence"] == CONFIRMED)
    return confirmed & ~is_below(hotspots, condition, counts)


def overridden(overrides: gpd.GeoDataFrame, action: str, condition: str | None) -> shapely.MultiPolygon:
    """The ground that the user ruled in or out for ``condition``. A row without one is for all."""
    applies = overrides["condition"].isna() | (overrides["condition"] == condition)
    return merged(overrides.geometry[applies & (overrides["action"] == action)])


def in_field(table: gpd.GeoDataFrame, field: shapely.Geometry) -> gpd.GeoDataFrame:
    near = table.iloc[table.sindex.query(field, "intersects", sort=True)]
    return near[~near.touches(field)]


def as_targets(
    shapes: Iterable[shapely.Geometry],
    decision: str | np.ndarray,
    rate: float | np.ndarray,
    *,
    number: float | np.ndarray = np.nan,
    drawn: bool = False,
    own_rate: bool = False,
) -> gpd.GeoDataFrame:
    """Ground to treat: hotspots with their ``number``, or polygons that the user has ``drawn``."""
    table = gpd.GeoDataFrame(geometry=[without_spikes(shape) if drawn else shape for shape in shapes])
    table = table.assign(decision=decision, rate=rate, number=number, drawn=drawn, own_rate=own_rate)
    return table[~table.is_empty]


def choose_targets(
    result: Result, condition: str | None, settings: SpraySettings, counts: Counts, zones: gpd.GeoDataFrame
) -> gpd.GeoDataFrame:
    """All the ground to treat. Those of the planner's ``zones`` that have no ``rate`` get ``--rate``."""
    rated, rate = zones["rate"].notna(), settings.rate or np.nan
    tables = [
        as_targets(zones.geometry[~rated], "the planner's own zones", rate, drawn=True),
        as_targets(
            zones.geometry[rated],
            "the planner's own zones",
            zones["rate"][rated].to_numpy(),
            drawn=True,
            own_rate=True,
        ),
    ]
    if condition:
        chosen = _chosen_hotspots(result.hotspots, condition, settings, counts)
        ruled_in = parts(overridden(result.overrides, RULE_IN, condition))
        tables += [
            as_targets(ruled_in, "the user's overrides layer", rate, drawn=True),
            as_targets(
                chosen.geometry,
                chosen["decision"].to_numpy(),
                _rates_by_share(chosen, rate, read_rate_classes(settings.rate_class, settings.unit)),
                number=chosen["number"].to_numpy(float),
            ),
        ]
    targets = pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)
    if len(lacking := targets["decision"][targets["rate"].isna()]):
        raise GeocottonError(f"--rate is needed for ground that has no RATE of its own ({lacking.iloc[0]}).")
    return targets


def _chosen_hotspots(
    hotspots: gpd.GeoDataFrame, condition: str, settings: SpraySettings, counts: Counts
) -> gpd.GeoDataFrame:
    """Each with its ``decision``. Named hotspots or own zones replace the confirmed ones."""
    decision = pd.Series(None, hotspots.index, object)
    if settings.hotspots is None and settings.zones is None:
        decision = (
            hotspots["decided_by"].map(_DECIDERS).astype(object).where(due(hotspots, condition, counts))
        )
    if settings.include_suspected:
        decision[suspected_of(hotspots, condition)] = "suspected; included by the planner"
    if settings.hotspots is not None:
        decision[_named(hotspots, settings.hotspots)] = "named by the planner"
    return hotspots.assign(decision=decision)[decision.notna()]


def _named(hotspots: gpd.GeoDataFrame, named: str) -> pd.Series:
    if named.strip().lower() == "all":
        return hotspots["evidence"] != CONTRADICTED
    words = [word for word in re.split(r"[,;\s]+", named) if word]
    known = set(hotspots["number"].astype(str))
    wrong = [word for word in words or [""] if word.lstrip("0") not in known]
    if wrong:
        there = (
            f"numbers from 1 to {hotspots['number'].max()}, like 3,7, or all"
            if known
            else "--zones: there are none"
        )
        raise GeocottonError(f"--hotspots {named}: `{wrong[0]}` is not a hotspot. Give {there}.")
    return hotspots["number"].isin([int(word) for word in words])


def why_nothing(hotspots: gpd.GeoDataFrame, condition: str, counts: Counts) -> str:
    if low := hotspots["number"][is_below(hotspots, condition, counts)].tolist():
        highest = max((counts[number, condition] for number in low), key=lambda count: count.mean)
        return (
            f"Every count of {readable(condition)} is below the threshold; the highest is {highest}. "
            "Monitor it, or treat it anyway with --hotspots."
        )
    suspected = int(suspected_of(hotspots, condition).sum())
    if suspected:
        verb, them = ("is", "it") if suspected == 1 else ("are", "them")
        return (
            f"No hotspot of {readable(condition)} is confirmed; {suspected} {verb} only suspected. "
            f"Scout {them} and run `geocotton verify`, or add --include-suspected."
        )
    standing = int((hotspots["evidence"] != CONTRADICTED).sum())
    return f"No hotspot has {readable(condition)}. " + (
        f"To treat some of the {standing} others for it, name them with --hotspots."
        if standing
        else "To treat your own polygons, give --zones."
    )


def _rates_by_share(chosen: gpd.GeoDataFrame, rate: float, classes: dict[float, float]) -> np.ndarray:
    level = affected_share(chosen).fillna(0).to_numpy(float)
    return np.array([rate, *(classes[edge] for edge in sorted(classes))])[
        np.searchsorted(sorted(classes), level, "right")
    ]
