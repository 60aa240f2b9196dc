"""Each cell's canopy against the field's own healthy crop: how much has turned, and how much is gone."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from geocotton.assess.planted import lost_to_tracks, planted_ground, wide_bays
from geocotton.assess.reference import Measures, Reference, logarithm
from geocotton.assess.scales import EIGHT_WAYS, averaged, filled_in, standing_out, without_specks
from geocotton.assess.statistics import ratio

_SKYLIGHT = 0.4
"""Shade is bluer than sunlight. This much paleness is excused for each e-fold of extra light."""
_DIMMING = 0.25
"""Leaves in shade are less plainly green. This much loss is excused for each e-fold of darkness."""
_SPARSE_COVER = 0.3
"""Losses count against at least this cover, since a sparse stand varies by more than its own size."""
_SOME_LEAVES = 0.15
"""The share of the healthy cover from which a cell plainly holds crop."""
_AS_ROUGH, _STAND_M = 0.7, 2.5
"""Dead plants that still stand keep this much of the crop's light and shade. Bare soil is smoother."""
_UNLIKE_GROUND = 0.13
"""A colour whose logarithm is this far from that of the ground between healthy plants is something else."""


@dataclass(frozen=True)
class Comparison:
    """Rasters of one field. All but ``planted`` are NaN where they could not be judged."""

    planted: np.ndarray
    vigour: np.ndarray
    paleness: np.ndarray
    """0 for leaves like the healthy crop's, 1 for fully yellow ones, and below 0 for greener ones."""
    loss: np.ndarray
    """The share of the healthy cover that is missing, tracks and alleys aside. Below 0 for a fuller stand."""
    yellowed: np.ndarray
    reddened: np.ndarray
    browned: np.ndarray
    """The three are shares of the standing canopy, living or dead."""


def compare(field: Measures, healthy: Reference, bounded: bool = False) -> Comparison:
    """``bounded`` says that the field ends at a boundary that the user gave."""
    cover = np.where(field.well_seen, field.cover, np.nan)
    has_leaves = cover > _SOME_LEAVES * healthy.cover
    planted = planted_ground(has_leaves | _stands_dead(field, healthy), field.cell_m)
    planted &= field.well_seen
    if bounded:
        planted |= wide_bays(planted, field.well_seen, field.cell_m)
    # A cell at the crop's edge is partly headland.
    inner = planted & ~ndimage.binary_dilation(field.well_seen & ~planted, EIGHT_WAYS)
    planted |= ndimage.binary_dilation(planted, EIGHT_WAYS) & (field.seen > 0) & ~field.well_seen

    loss = np.where(inner, _loss(field, healthy), np.nan)
    track = lost_to_tracks(loss, field.cell_m)
    # The healthy crop has its share of alleys too, so without them it is fuller than it was measured.
    usual_track = track[healthy.cells].mean()
    loss = (loss - track + usual_track) / (1 + usual_track)
    # Beside bare ground many pixels hold both leaf and soil, and look pale.
    paleness = np.where(inner & has_leaves, _paleness(field, healthy), np.nan)
    paleness -= np.minimum(track, paleness.clip(0))

    turned = np.nan_to_num(field.evened(paleness, field.seen * field.cover))
    vigour = field.evened(field.cover) / healthy.cover * (1 - turned).clip(0)
    red, brown = _dead_leaves(field, healthy, np.nan_to_num(loss).clip(0) * healthy.cover)
    canopy = np.where(planted, field.cover + red + brown, 0)
    canopy[canopy < _SOME_LEAVES * healthy.cover] = 0
    yellow = np.nan_to_num(paleness).clip(0, 1) * field.cover
    return Comparison(
        planted,
        np.where(planted, vigour, np.nan),
        paleness,
        loss,
        *(ratio(part, canopy) for part in (yellow, red, brown)),
    )


def sick_cells(
    paleness: np.ndarray,
    loss: np.ndarray,
    *,
    seen: np.ndarray,
    cover: np.ndarray,
    planted: np.ndarray,
    cell_m: float,
    threshold: float,
) -> np.ndarray:
    """The cells of one field that lie in a patch of pale or missing leaves. See ``Comparison``."""
    pale, missing = paleness.clip(max=1) / threshold, loss / threshold
    found = standing_out(pale, seen * cover, planted, cell_m) | standing_out(missing, seen, planted, cell_m)
    found = without_specks(found, np.fmax(pale, missing) * seen, cell_m)
    return filled_in(found, planted, cell_m)


def severity(paleness: np.ndarray, loss: np.ndarray) -> np.ndarray:
    """From 0 to 1: how much of a healthy canopy is no longer there and green."""
    turned, gone = (np.nan_to_num(values).clip(0, 1) for values in (paleness, loss))
    return 1 - (1 - turned) * (1 - gone)


def share_gone(loss: np.ndarray, cover: np.ndarray) -> np.ndarray:
    """``loss`` as a share of the healthy cover itself, also where that is under ``_SPARSE_COVER``."""
    return np.fmax(loss, ratio(_SPARSE_COVER * loss, cover + _SPARSE_COVER * loss))


def _paleness(field: Measures, healthy: Reference) -> np.ndarray:
    if field.leaf_indices:
        return field.tone - healthy.tone
    # Yellow leaves are brighter in themselves. Only more light brightens the ground between them too.
    more_light = np.fmin(
        logarithm(field.leaf_rgb[1]) - logarithm(healthy.leaf_rgb[1]),
        logarithm(field.ground_rgb[1]) - logarithm(healthy.ground_rgb[1]),
    )
    return field.tone - healthy.tone - _SKYLIGHT * more_light.clip(0)


def _loss(field: Measures, healthy: Reference) -> np.ndarray:
    loss = (healthy.cover - field.cover) / max(healthy.cover, _SPARSE_COVER)
    brightness = _brightness(field.cover, field.leaf_rgb, field.ground_rgb)
    darker = _brightness(healthy.cover, healthy.leaf_rgb, healthy.ground_rgb) - brightness
    return loss - np.minimum(_DIMMING * darker.clip(0), loss.clip(0))


def _brightness(cover: np.ndarray | float, leaf_rgb: np.ndarray, ground_rgb: np.ndarray) -> np.ndarray:
    return logarithm(np.nan_to_num(cover * leaf_rgb[1]) + np.nan_to_num((1 - cover) * ground_rgb[1]))


def _stands_dead(field: Measures, healthy: Reference) -> np.ndarray:
    """Where something as rough as the crop, and unlike its ground, stands over several metres."""
    roughness, *colour = (
        averaged(layer, field.seen, _STAND_M / field.cell_m) for layer in (field.roughness, *field.ground_rgb)
    )
    rough = np.minimum(roughness, 2 * field.roughness) >= _AS_ROUGH * healthy.roughness
    return field.well_seen & rough & _unlike_ground(np.stack(colour), healthy)


def _dead_leaves(field: Measures, healthy: Reference, lost: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cover of red leaves and of brown ones: the ``lost`` cover in whose place is no bare ground."""
    usual = (1 - field.cover - lost).clip(0) * healthy.ground_rgb[:, None, None]
    in_its_place = (((1 - field.cover) * field.ground_rgb - usual) / np.maximum(lost, 0.01)).clip(0)
    # Where no green is left to make a cell rough, dead plants must, whatever their colour.
    not_bare = _unlike_ground(in_its_place, healthy) | (field.cover < _SOME_LEAVES * healthy.cover)
    dead = lost * (not_bare & (field.roughness >= _AS_ROUGH * healthy.roughness))
    # Brown steps down evenly from red through green to blue. In a red leaf the first step is the greater.
    red, green, blue = logarithm(in_its_place)
    is_red = red - green > 2 * np.maximum(green - blue, _UNLIKE_GROUND)
    return dead * is_red, dead * ~is_red


def _unlike_ground(colour: np.ndarray, healthy: Reference) -> np.ndarray:
    red, green, blue = logarithm(colour) - logarithm(healthy.ground_rgb)[:, None, None]
    # Ground without plants loses their shadows, so only a darker colour tells of something standing on it.
    return np.linalg.norm([red - green, (green - blue) / 2, green.clip(max=0)], axis=0) > _UNLIKE_GROUND
