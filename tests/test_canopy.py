"""Canopy colour on simulated and real crops."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import rasterio
import shapely
from scenes import area, north_up, write_raster

import geocotton
from geocotton import GeocottonError
from geocotton.simulate import FieldSpec, Focus, simulate_field
from geocotton.simulate.soil import SOIL_COLOURS

SMALL = FieldSpec(14, 14, row_angle_deg=20, seed=1)


def by_colour(spec, tmp_path, soil="loam", **options):
    field = simulate_field(spec, 0.015, soil=soil)
    coarse = replace(
        field, image=cv2.resize(field.image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), gsd_m=0.03
    )
    return geocotton.run(coarse.write(tmp_path / "f.tif"), tmp_path / "out", **options), field


@pytest.mark.parametrize("soil", SOIL_COLOURS)
def test_on_any_soil_only_the_yellow_patch_is_stress(soil, tmp_path):
    spec = replace(SMALL, foci=(Focus(5, 5, 2.5, "stress", 1, 1),), seed=list(SOIL_COLOURS).index(soil))
    result, field = by_colour(spec, tmp_path, soil)
    assert result.hotspots["condition"].tolist() == ["stress"]
    centre = shapely.Point(field.on_map((5, 5)))
    assert centre.buffer(5).contains(result.hotspots.geometry[0])


@pytest.mark.parametrize("condition", ["stress", "leaf_reddening"])
def test_an_evenly_discoloured_field_is_not_clean(condition, tmp_path):
    result, _ = by_colour(replace(SMALL, foci=(Focus(7, 7, 99, condition, 1, 1),)), tmp_path)
    assert result.hotspots["area_m2"].sum() > 0.9 * 14 * 14


@pytest.mark.parametrize(
    ("stage", "late"), [("flowering", False), ("boll", False), ("open_boll", True), ("defoliated", None)]
)
@pytest.mark.parametrize("soil", ["loam", "pale"])
def test_open_bolls_are_not_disease(stage, late, soil, tmp_path):
    result, _ = by_colour(replace(SMALL, stage=stage), tmp_path, soil)
    assert result.hotspots.empty
    # White cannot be told from pale ground, nor from stubble once the leaves are gone.
    if soil != "pale" and late is not None:
        assert result.run["ripening"] == late


@pytest.mark.parametrize("cell_size", [1, 2])
@pytest.mark.parametrize(
    "name",
    [
        "plots_float32_27cm",
        "rowcrop_rgba",
        "seedlings_unflagged_mask",
        "soybean_nodata255",
        "stubble_six_band",
    ],
)
def test_real_green_crops_and_soil_give_no_hotspot(name, cell_size, data, tmp_path):
    result = geocotton.run(data / f"orthos/{name}.tif", tmp_path, cell_size=cell_size)
    assert result.hotspots.empty
    assert not result.run["ripening"]
    assert result.fields["surveyed_ha"][0] == pytest.approx(result.fields["area_ha"][0], rel=0.05)


@pytest.mark.parametrize(
    ("name", "message"), [("one_band", "1 band"), ("seedlings_uint16_no_crs", "no coordinate system")]
)
def test_real_unusable_mosaics_are_refused(name, message, data, tmp_path):
    with pytest.raises(GeocottonError, match=message):
        geocotton.run(data / f"orthos/{name}.tif", tmp_path)


@pytest.mark.parametrize("shrink", [1, 3])
@pytest.mark.parametrize("hue_deg", [50, 60])
def test_a_real_plot_recoloured_yellow_is_a_hotspot(shrink, hue_deg, data, tmp_path):
    with rasterio.open(data / "orthos/soybean_nodata255.tif") as raster:
        image, gsd_m = np.ascontiguousarray(raster.read().transpose(1, 2, 0)), raster.res[0]
    side = round(3 / gsd_m)
    plot = np.s_[330 : 330 + side, 560 : 560 + side]
    hsv = cv2.cvtColor(image[plot], cv2.COLOR_RGB2HSV)
    green = (hsv[..., 0] > 33) & (hsv[..., 0] < 90)
    hsv[green, 0], hsv[green, 2] = hue_deg // 2, (hsv[green, 2] * 1.3).clip(0, 255)
    image[plot] = cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)
    image = cv2.resize(image, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    result = geocotton.run(
        write_raster(tmp_path / "f.tif", image, north_up(gsd_m * shrink)), tmp_path / "out", cell_size=1
    )
    truth = area(*np.array([560, 330, 560 + side, 330 + side]) * gsd_m)
    assert result.hotspots.intersection(truth).area.sum() > 0.5 * truth.area
    assert truth.buffer(1.5, join_style="mitre").contains(result.hotspots.union_all())
