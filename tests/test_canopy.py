"""The field is its own reference: what is a patch, what is not, and what changes nothing."""

import cv2
import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from crops import BROWN, RED, SOILS, YELLOW, Crop
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scenes import UTM, area, at, north_up, placed_in, save_shapes, write_raster

import geocotton
from geocotton.assess.cells import build_cells
from geocotton.assess.health import Premises, judge_cells
from geocotton.assess.patches import Thresholds, mark_patches
from geocotton.ground import Grid, apply
from geocotton.simulate import FieldSpec, simulate_field
from geocotton.store.schema import CELL_MEASURES
from geocotton.survey import canopy
from geocotton.survey.encoding import Pixels

THRESHOLDS = Thresholds(0.2, 0.05, 3, 0.35)


def marked(rgb, gsd_m=0.04, cell_m=2):
    """The cells of a picture, without files."""
    pixels = Pixels(rgb, np.full(rgb.shape[:2], 255, np.uint8))
    soil = canopy.soil_level([pixels.resampled(lambda layer: layer[::5, ::5])])
    measures = canopy.measure_pixels(pixels, canopy.leafiness(pixels, soil), gsd_m)
    _, sums = canopy.sum_by_cell(measures, rgb.shape, rasterio.Affine.scale(gsd_m / cell_m))
    fields = gpd.GeoDataFrame({"name": ["f"]}, geometry=[area(0, 0, 999, 999)], crs=UTM)
    cells = build_cells(Grid(at(0, 0).x, at(0, 0).y, cell_m, sums["seen"].shape), sums, fields, None, [])
    return mark_patches(judge_cells(cells, Premises())[0], THRESHOLDS)


def overlap(shapes, truth):
    found = shapely.union_all(shapes.geometry)
    return found.intersection(truth).area / found.union(truth).area


def patches(cells):
    return cells[cells["patch"] > 0]


SYMPTOMS = {
    "yellowing": lambda crop, where: crop.turn(where, YELLOW),
    "browning": lambda crop, where: crop.turn(where, BROWN),
    "reddening": lambda crop, where: crop.turn(where, RED),
    "thin": lambda crop, where: crop.remove(where & (crop.noise(0.5) > 0)),
    "gap": lambda crop, where: crop.remove(where),
}


@pytest.mark.parametrize("soil", SOILS)
@pytest.mark.parametrize("symptom", SYMPTOMS)
def test_each_symptom_is_one_patch_under_its_name_on_any_soil(symptom, soil):
    crop = Crop(soil=soil)
    found = patches(marked(SYMPTOMS[symptom](crop, crop.disc(16, 20, 8)).picture()))
    assert set(zip(found["patch"], found["symptom"], strict=True)) == {(1, symptom)}
    assert overlap(found, at(16, 20).buffer(8)) > 0.65


@pytest.mark.parametrize("symptom", ["thin", "gap"])
def test_missing_plants_are_found_and_named_in_a_young_stand_too(symptom):
    crop = Crop(cover=0.2)
    found = patches(marked(SYMPTOMS[symptom](crop, crop.disc(16, 20, 10)).picture()))
    assert set(found["symptom"]) == {symptom}
    assert overlap(found, at(16, 20).buffer(10)) > 0.6


def test_a_strong_patch_does_not_spread_into_faintly_paler_crop_beside_it():
    crop = Crop()
    crop.turn(crop.x > 12, YELLOW, 0.07).turn(crop.disc(14, 20, 6), YELLOW)
    found = shapely.union_all(patches(marked(crop.picture())).geometry)
    assert at(14, 20).buffer(5).within(found) and found.within(at(14, 20).buffer(11))


@settings(max_examples=20)
@given(
    row_deg=st.integers(0, 179),
    soil=st.sampled_from(list(SOILS)),
    cover=st.sampled_from([0.3, 0.6, 1.2]),
    gains=st.tuples(st.floats(0.88, 1.12), st.floats(0.95, 1.05), st.floats(0.88, 1.12)),
    shade=st.floats(0, 1),
    gsd_m=st.sampled_from([0.04, 0.1, 0.3]),
)
@example(row_deg=86, soil="loam", cover=0.3, gains=(0.906, 1, 0.938), shade=1, gsd_m=0.04)
@example(row_deg=0, soil="loam", cover=0.3, gains=(0.88, 0.965, 0.88), shade=1, gsd_m=0.04)
@example(row_deg=166, soil="pale", cover=0.3, gains=(0.92, 1.05, 1), shade=1, gsd_m=0.04)
@example(row_deg=92, soil="black", cover=0.3, gains=(0.988, 1.012, 1), shade=1, gsd_m=0.04)
@example(row_deg=163, soil="pale", cover=0.6, gains=(0.96, 0.95, 1.08), shade=1, gsd_m=0.3)
def test_turning_tint_shade_and_resolution_make_no_patch_and_hide_none(
    row_deg, soil, cover, gains, shade, gsd_m
):
    crop = Crop(30, 24, soil, row_deg, cover)
    light = gains * (1 - shade * (crop.x < 10)[..., None] * np.array([0.45, 0.42, 0.35]))

    def found():
        scale = 0.04 / gsd_m
        return patches(
            marked(cv2.resize(crop.picture(light), None, fx=scale, fy=scale, interpolation=3), gsd_m)
        )

    assert found().empty
    crop.turn(crop.disc(12, 12, 6), YELLOW)
    assert overlap(found(), at(12, 12).buffer(6)) > 0.6


@pytest.mark.parametrize("gains", [(1.1, 1, 0.9), (0.9, 1, 1.1), (1, 0.93, 1), (1, 1.07, 1), (0.6, 0.6, 0.6)])
def test_white_balance_and_exposure_hardly_move_cover(gains):
    crop = Crop(20, 20)
    assert marked(crop.picture(np.array(gains)))["canopy_cover"].mean() == pytest.approx(0.62, abs=0.06)


@pytest.mark.parametrize("colour", [YELLOW, BROWN, RED])
def test_the_healthy_crop_may_be_the_smaller_part(colour):
    crop = Crop()
    cells = marked(crop.turn(crop.y < 30, colour).picture())
    assert overlap(patches(cells), area(0, 0, 40, 30)) > 0.9
    assert cells["vigour"][cells.within(area(0, 32, 40, 40))].median() == pytest.approx(1, abs=0.07)


def test_a_faint_patch_counts_only_if_it_is_wide_and_is_then_one_smooth_hotspot(tmp_path):
    crop = Crop(100, 70)
    crop.turn(crop.disc(35, 35, 25) | crop.disc(85, 15, 2.5), YELLOW, 0.125)
    crop.turn(crop.disc(85, 55, 0.9), YELLOW)  # a speck
    result = geocotton.run(crop.save(tmp_path / "f.tif", gsd_m=0.08), tmp_path / "out")
    assert result.hotspots[["condition", "symptom"]].values.tolist() == [["stress", "yellowing"]]
    assert result.cells["paleness"][result.cells["patch"] > 0].median() < 0.35
    shape = result.hotspots.geometry[0]
    assert overlap(result.hotspots, at(35, 35).buffer(25)) > 0.85
    assert shape.length < 1.12 * shape.convex_hull.length


@pytest.mark.parametrize("cell_m", [1, 2])
@pytest.mark.parametrize("slope", [0, 0.15, 1])
def test_tracks_alleys_and_headlands_are_not_symptoms(slope, cell_m):
    crop = Crop(56, 56)
    across = (crop.y - slope * crop.x) / np.hypot(1, slope)
    crop.remove((np.abs(across - 24) < 2) | (np.abs(across - 6) < 0.6) | (crop.x > 49) | (crop.y > 51.3))
    cells = marked(crop.picture(), cell_m=cell_m)
    assert patches(cells).empty
    headland = cells[cells.within(area(52, 0, 56, 56))]
    assert (set(headland["status"]), headland["vigour"].notna().sum()) == ({"no crop"}, 0)


def test_inside_a_boundary_a_wide_bare_patch_at_the_edge_is_a_gap_and_a_pivots_corners_are_not(tmp_path):
    crop = Crop(80, 80)
    crop.remove(~crop.disc(40, 40, 38) | crop.disc(40, 12, 14))
    boundary = save_shapes(tmp_path / "b.gpkg", area(0, 0, 80, 80), name=["Pivot"])
    result = geocotton.run(crop.save(tmp_path / "f.tif", gsd_m=0.08), tmp_path / "out", boundary=boundary)
    assert result.hotspots["symptom"].tolist() == ["gap"]
    assert overlap(result.hotspots, at(40, 12).buffer(14) & at(40, 40).buffer(38)) > 0.65


def test_the_headland_round_an_inner_corner_of_a_boundary_is_no_gap(tmp_path):
    crop = Crop(70, 70)
    crop.remove((crop.x > 32) & (crop.y > 32))
    boundary = save_shapes(tmp_path / "b.gpkg", area(0, 0, 70, 70) - area(40, 40, 70, 70), name=["L"])
    result = geocotton.run(crop.save(tmp_path / "f.tif", gsd_m=0.08), tmp_path / "out", boundary=boundary)
    assert result.hotspots.empty


def test_a_mosaic_turned_against_the_grid_gives_the_same_patch(tmp_path):
    crop = Crop()
    place = placed_in(UTM, 0.04, turn_deg=33)
    path = crop.turn(crop.disc(16, 20, 8), YELLOW).save(tmp_path / "f.tif", transform=place)
    result = geocotton.run(path, tmp_path / "out")
    assert overlap(result.hotspots, shapely.Point(apply(place, np.array([400, 500]))).buffer(8)) > 0.75
    assert result.cells["seen_m2"].sum() == pytest.approx(1600, rel=0.001)


def test_each_field_is_its_own_reference(tmp_path):
    crop = Crop(60, 20)
    crop.turn(crop.x > 20, YELLOW, 0.5).remove(crop.x > 40)
    names = ["dark", "light", "fallow"]
    fields = save_shapes(tmp_path / "b.gpkg", *(area(x, 0, x + 20, 20) for x in (0, 20, 40)), name=names)
    result = geocotton.run(crop.save(tmp_path / "f.tif"), tmp_path / "out", boundary=fields)
    assert result.hotspots.empty
    assert result.fields["assessed_ha"].tolist() == pytest.approx([0.04, 0.04, 0])
    assert result.fields["affected_ha"].isna().tolist() == [False, False, True]
    assert "not assessed in fallow" in result.run["notes"][0]


def test_every_flight_gets_a_vigour_map_and_its_cells_can_be_judged_again(tmp_path):
    crop = Crop()
    crop.remove((crop.x < 12) & (crop.noise(0.3) > 0))
    result = geocotton.run(crop.save(tmp_path / "f.tif"), tmp_path / "out")
    with rasterio.open(tmp_path / "out/vigour.tif") as raster:
        vigour = raster.read(1)
    assert [vigour[:, :5].mean(), vigour[:, 7:].mean()] == pytest.approx([0.52, 1], abs=0.07)
    assert "not assessed" not in set(result.cells["status"])
    assert result.fields["assessed_ha"][0] == pytest.approx(0.16)

    cells = geocotton.open_result(tmp_path / "out").cells
    kept = ["field", "seen_m2", "plants", "symptomatic", "canopy_cover", "ndvi", "ndre", "geometry"]
    again = mark_patches(judge_cells(cells[[*kept, *CELL_MEASURES]], Premises())[0], THRESHOLDS)
    assert again["patch"].tolist() == cells["patch"].tolist()


def test_discolored_sets_how_much_must_be_wrong(tmp_path):
    crop = Crop()
    path = crop.turn(crop.disc(16, 20, 5), YELLOW, 0.3).save(tmp_path / "f.tif")
    found = [len(geocotton.run(path, tmp_path / "out", discolored=share).hotspots) for share in (0.35, 0.9)]
    assert found == [1, 0]


@pytest.mark.parametrize("soil", SOILS)
def test_bare_ground_is_not_clean(soil, tmp_path):
    crop = Crop(12, 12, soil)
    result = geocotton.run(crop.remove(crop.plants).save(tmp_path / "f.tif"), tmp_path / "out")
    assert set(result.cells["status"]) == {"not assessed"}
    assert (result.fields["assessed_ha"][0], result.fields["affected_ha"].isna()[0]) == (0, True)
    assert "Disease not assessed" in (tmp_path / "out/map.html").read_text("utf-8")


def test_an_evenly_yellow_field_is_not_cleared(tmp_path):
    crop = Crop(12, 12)
    result = geocotton.run(crop.turn(crop.plants, (180, 160, 45)).save(tmp_path / "f.tif"), tmp_path / "out")
    assert "looks yellow" in result.run["notes"][0]
    assert "cannot clear a field that is evenly sick" in (tmp_path / "out/map.html").read_text("utf-8")


def test_ripening_cotton_is_not_disease_but_has_a_vigour(tmp_path):
    crop = Crop(cover=0.9)
    crop.turn(crop.disc(16, 20, 8), BROWN).turn(crop.rng.random(crop.x.shape) < 0.08, (400, 400, 400))
    result = geocotton.run(crop.save(tmp_path / "f.tif"), tmp_path / "out")
    assert (result.run["ripening"], len(result.hotspots)) == (True, 0)
    assert set(result.cells["status"]) == {"not assessed"}
    assert result.cells["vigour"].min() < 0.2
    assert len(geocotton.run(tmp_path / "f.tif", tmp_path / "out", stage="boll").hotspots) == 1


@pytest.mark.parametrize("stage", ["squaring", "flowering", "boll", "open_boll", "defoliated"])
def test_a_clean_simulated_field_at_2_cm_has_no_hotspot(stage, tmp_path):
    field = simulate_field(FieldSpec(14, 14, row_angle_deg=20, seed=1, stage=stage), 0.02, soil="loam")
    assert geocotton.run(field.write(tmp_path / "f.tif"), tmp_path / "out").hotspots.empty


@pytest.mark.parametrize("cell_size", [1, 2])
@pytest.mark.parametrize(
    "name", ["plots_float32_27cm", "rowcrop_rgba", "seedlings_unflagged_mask", "soybean_nodata255"]
)
def test_real_green_crops_give_no_hotspot(name, cell_size, data, tmp_path):
    result = geocotton.run(data / f"orthos/{name}.tif", tmp_path, cell_size=cell_size)
    assert result.hotspots.empty
    assert result.fields["assessed_ha"][0] > 0
    assert result.fields["surveyed_ha"][0] == pytest.approx(result.fields["area_ha"][0], rel=0.05)


def test_real_rows_are_as_clean_when_turned(data, tmp_path):
    with rasterio.open(data / "orthos/rowcrop_rgba.tif") as raster:
        image = np.pad(raster.read().transpose(1, 2, 0), [(200, 200), (350, 350), (0, 0)])
    image = cv2.warpAffine(image, cv2.getRotationMatrix2D((911, 915), 45, 1), image.shape[1::-1])
    path = write_raster(tmp_path / "f.tif", image, north_up(0.02), photometric="rgb", alpha="yes")
    assert geocotton.run(path, tmp_path / "out").hotspots.empty


def test_real_stubble_is_not_clean(data, tmp_path):
    result = geocotton.run(data / "orthos/stubble_six_band.tif", tmp_path)
    assert set(result.cells["status"]) == {"not assessed"}


def test_a_real_yellow_plot_among_green_ones_is_the_hotspot(data, tmp_path):
    image = cv2.imread(str(data / "scenes/patch_soybean_yellow.jpg"), cv2.IMREAD_COLOR_RGB)
    result = geocotton.run(
        write_raster(tmp_path / "f.tif", image, north_up(0.0217)), tmp_path / "out", cell_size=1
    )
    assert result.hotspots[["condition", "symptom"]].values.tolist() == [["stress", "yellowing"]]
    assert overlap(result.hotspots, area(4.2, 1, 7.1, 3.7)) > 0.5
