"""How often canopy alone maps real scenes rightly: python benchmarks/canopy.py DATA."""

import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import geopandas as gpd
import numpy as np
import shapely
from affine import Affine
from segmenter import train_segmenter
from trials import Trial, other_canopies, scenes

from geocotton.assess import canopy, planted, reference, scales
from geocotton.assess.cells import Lattice, build_cells
from geocotton.assess.health import measures_of
from geocotton.ground import Grid
from geocotton.settings import RunSettings
from geocotton.survey.canopy import leafiness, measure_pixels, soil_level, sum_by_cell
from geocotton.survey.encoding import Pixels

KINDS = ("healthy", "painted", "patch")
RANGES = {
    (reference, "_FULLY_TURNED"): (0.25, 0.55),
    (reference, "_BLUE_SHARE"): (0.0, 0.45),
    (reference, "_BEST_PERCENT"): (10, 30),
    (canopy, "_SPARSE_COVER"): (0.1, 0.5),
    (canopy, "_SKYLIGHT"): (0.0, 0.6),
    (canopy, "_DIMMING"): (0.0, 0.4),
    (planted, "_TRACK_LENGTH_M"): (8, 28),
    (scales, "_EDGE"): (0.5, 0.9),
    (scales, "CHANCE_PATCHES"): (0.02, 0.45),
    (scales, "_SPECK_CELLS"): (1, 5),
}
"""The constants that were chosen by looking at scores, and the range in which each is chosen anew."""
DRAWS = 200


def by_rule(pixels: Pixels) -> np.ndarray:
    return leafiness(pixels, soil_level([pixels.resampled(lambda layer: layer[::8, ::8])]))


def measured(trial: Trial, find_leaves: Callable[[Pixels], np.ndarray]) -> reference.Measures:
    pixels = Pixels(trial.rgb, trial.valid)
    measures = measure_pixels(pixels, find_leaves(pixels), trial.gsd_m)
    _, sums = sum_by_cell(measures, trial.valid.shape, Affine.scale(trial.gsd_m / trial.cell_m))
    grid = Grid(0, 0, trial.cell_m, sums["seen"].shape)
    everywhere = gpd.GeoDataFrame({"name": [""]}, geometry=[shapely.box(0, -1000, 1000, 0)])
    cells = build_cells(grid, sums, everywhere, None, [])
    lattice = Lattice(grid, *grid.index(shapely.get_coordinates(cells.centroid)))
    return measures_of(cells, lattice)


def passes(trial: Trial, field: reference.Measures) -> bool:
    field = replace(field)  # without what it has cached under other constants
    hot, healthy = np.zeros(field.seen.shape, bool), reference.healthy_crop(field)
    if healthy and not healthy.is_ripening:
        seen = canopy.compare(field, healthy)
        hot = canopy.sick_cells(
            seen.paleness,
            seen.loss,
            seen=field.seen,
            cover=np.nan_to_num(field.cover),
            planted=seen.planted,
            cell_m=field.cell_m,
            threshold=RunSettings().discolored,
        )
    row, column = (((np.arange(n) + 0.5) * trial.gsd_m / trial.cell_m).astype(int) for n in trial.truth.shape)
    return trial.passed_by(hot[np.ix_(row, column)])


def outcomes(trials: list[Trial], find_leaves: Callable[[Pixels], np.ndarray]) -> np.ndarray:
    return np.array([passes(trial, measured(trial, find_leaves)) for trial in trials])


def with_sources_left_out(trials: list[Trial]) -> np.ndarray:
    """Each trial's outcome under constants that were chosen on all the other sources.

    The choice is the mean of the best twentieth of many random draws, which is steadier than the one best.
    """
    fields = [measured(trial, by_rule) for trial in trials]

    def under(values: np.ndarray) -> np.ndarray:
        with ExitStack() as constants:
            for (module, name), value in zip(RANGES, values, strict=True):
                constants.enter_context(patch.object(module, name, value))
            return np.array([passes(trial, field) for trial, field in zip(trials, fields, strict=True)])

    draws = np.random.default_rng(0).uniform(*np.transpose(list(RANGES.values())), (DRAWS, len(RANGES)))
    table = np.array([under(values) for values in draws])
    source, kind = (np.array([getattr(trial, name) for trial in trials]) for name in ("source", "kind"))
    held_out = np.zeros(len(trials), bool)
    for left_out in set(source):
        merit = sum(table[:, (source != left_out) & (kind == name)].mean(1) for name in KINDS)
        chosen = draws[np.argsort(-merit)[: DRAWS // 20]].mean(0)
        held_out[source == left_out] = under(chosen)[source == left_out]
    return held_out


def show(label: str, trials: list[Trial], passed: np.ndarray) -> None:
    kind = np.array([trial.kind for trial in trials])
    counts = (f"{passed[kind == name].sum()} of {(kind == name).sum()}" for name in KINDS)
    print(f"| {label} | {' | '.join(counts)} |", flush=True)


def cost(find_leaves: Callable[[Pixels], np.ndarray], trial: Trial) -> float:
    pixels, began = Pixels(trial.rgb, trial.valid), time.process_time()
    for _ in range(20):
        find_leaves(pixels)
    return time.process_time() - began


if __name__ == "__main__":
    data = Path(sys.argv[1])
    tuned_on, others, segmenter = list(scenes(data)), list(other_canopies(data)), train_segmenter(data)
    print(f"| | {' | '.join(KINDS)} |\n{'|---' * 4}|")
    show("the rule", tuned_on, outcomes(tuned_on, by_rule))
    show("a learnt segmenter in its place", tuned_on, outcomes(tuned_on, segmenter))
    show("the rule, on other farms", others, outcomes(others, by_rule))
    plain = [trial for trial in tuned_on if trial.name in ("as is", "a disc", "two thirds")]
    compressed = [trial.as_jpeg(75) for trial in plain]
    show("the rule, after JPEG at quality 75", compressed, outcomes(compressed, by_rule))
    for gsd_m in (0.1, 0.3):
        coarse = [trial.coarsened(gsd_m) for trial in plain]
        show(f"the rule, at {100 * gsd_m:.0f} cm", coarse, outcomes(coarse, by_rule))
    show("the rule, with each source left out", tuned_on, with_sources_left_out(tuned_on))
    print(f"The segmenter costs {cost(segmenter, others[0]) / cost(by_rule, others[0]):.0f} times the rule.")
