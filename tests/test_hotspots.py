"""The rules that keep the map true."""

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from scenes import UTM, area, at, crop_field, save_shapes, square_detector, two_patches

import geocotton
from geocotton.assess.cells import Plants, build_cells
from geocotton.assess.health import Doubt, Premises, judge_cells
from geocotton.assess.infill import filled_in
from geocotton.assess.patches import Thresholds, default_incidence, mark_patches
from geocotton.assess.statistics import confidence_bins, getis_ord, wilson
from geocotton.ground import Grid
from geocotton.inference.detector import diagnose
from geocotton.inference.model_file import DetectorInfo, read_detector
from geocotton.store.schema import LAYERS
from geocotton.survey.canopy import BOLLS, LEAF, ROUGHNESS, SEEN


def test_each_patch_is_one_hotspot(mapped):
    hotspots = mapped.hotspots
    assert hotspots[
        ["number", "condition", "evidence", "action", "incidence", "area_m2"]
    ].values.tolist() == [
        [1, "bacterial_blight", "suspected", "scout first", 1, 16],
        [2, "leaf_reddening", "suspected", "scout first", 1, 8],
    ]
    assert hotspots.geometry[0].equals(area(4, 4, 8, 8))
    assert mapped.fields["affected_ha"][0] == pytest.approx(0.0024)
    assert mapped.cells["plants"].tolist() == [16] * 120
    assert len(mapped.detections) == mapped.cells["symptomatic"].sum() == 96
    assert mapped.spray_zones.union_all().contains(hotspots.union_all())


def test_a_clean_field_has_empty_layers_with_full_schemas(model, tmp_path):
    geocotton.run(crop_field(tmp_path / "f.tif", lambda x, y: "healthy"), tmp_path / "out", model=model)
    for name in (
        "hotspots",
        "detections",
        "spray_zones",
        "ground_truth",
        "observations",
        "overrides",
        "labels",
        "label_areas",
    ):
        layer = gpd.read_file(tmp_path / "out/field.gpkg", layer=name)
        assert (len(layer), list(layer.columns[:-1]), layer.crs) == (0, list(LAYERS[name].columns), UTM)
    assert gpd.read_file(tmp_path / "out/candidate_zones").empty


def test_an_evenly_sick_field_is_one_hotspot_that_gi_cannot_see(model, tmp_path):
    result = geocotton.run(
        crop_field(tmp_path / "f.tif", lambda x, y: "bacterial_blight"), tmp_path / "out", model=model
    )
    assert result.hotspots["area_m2"].tolist() == [pytest.approx(480)]
    assert (result.cells["gi_bin"] == 0).all()


def green(grid):
    """A survey's sums for an even, closed canopy."""
    colours = {"red": 0.25, "green": 0.45, "blue": 0.2}
    values = {SEEN: 1, LEAF: 1, ROUGHNESS: 0.02, BOLLS: 0, **colours} | {
        f"leaf_{k}": v for k, v in colours.items()
    }
    return {name: np.full(grid.shape, value, float) for name, value in values.items()}


def hectare(share_at, cell_m=2, per_m2=2, false_alarm_rate=0.05, guesses=False):
    """Its cells and its doubt, if the detector flags ``share_at(metres east)`` of the plants."""
    rng, field = np.random.default_rng(0), area(0, 0, 100, 100)
    grid = Grid.covering(field.bounds, cell_m)
    xy = rng.uniform(*np.reshape(field.bounds, (2, 2)), (int(1e4 * per_m2), 2))
    flagged = rng.random(len(xy)) < share_at(xy[:, 0] - field.bounds[0])
    plants = Plants(xy, np.where(flagged, "stress", "healthy"), np.ones(len(xy)))
    fields = gpd.GeoDataFrame({"name": ["f"]}, geometry=[field], crs=UTM)
    cells, doubts = judge_cells(
        build_cells(grid, green(grid), fields, plants, ["healthy", "stress"]), Premises(guesses)
    )
    thresholds = Thresholds(default_incidence(false_alarm_rate), false_alarm_rate, 3, 0.35, guesses)
    return mark_patches(cells, thresholds), doubts.get("f")


@pytest.mark.parametrize("share", [0.02, 0.1, 0.18])
def test_a_bundled_detector_is_judged_against_its_own_rate_on_this_field(share):
    """It states 2%, and the larger rates would make hotspots of a model that was trusted."""
    cells, doubt = hectare(lambda east: share, false_alarm_rate=0.02, guesses=True)
    assert (cells["patch"].max(), doubt) == (0, None)


def test_a_bundled_detector_adds_a_hotspot_only_well_above_that_rate():
    cells, _ = hectare(lambda east: np.where(east < 10, 0.8, 0.05), guesses=True)
    hot = cells[cells["patch"] > 0]
    assert set(hot["symptom"]) == {"spots"}
    assert hot.union_all().symmetric_difference(area(0, 0, 10, 100)).area < 60
    shaded, _ = hectare(lambda east: np.where(east < 40, 0.3, 0.02), guesses=True)
    assert shaded["patch"].max() == 0


def test_a_bundled_detector_that_misreads_normal_canopy_is_set_aside():
    cells, doubt = hectare(lambda east: np.where(east < 50, 0.9, 0.1), guesses=True)
    assert (doubt, set(cells["status"]), cells["incidence"].count()) == (Doubt.MISREAD, {"clean"}, 0)
    assert cells["symptomatic"].sum() == pytest.approx(10_000, rel=0.03)


def test_a_guess_names_no_condition_but_can_be_sprayed_on_request(mosaic, boundary, tmp_path):
    model = square_detector(tmp_path / "m.onnx", resolution=4, **{"geocotton.guesses": True})
    result = geocotton.run(mosaic, tmp_path / "out", model=model, boundary=boundary)
    assert result.hotspots[["condition", "aerial_condition"]].values.tolist() == [
        ["stress", "bacterial_blight"],
        ["stress", "leaf_reddening"],
    ]
    assert "looks like bacterial blight" in (tmp_path / "out/map.html").read_text("utf-8")
    options = {"condition": "leaf_reddening", "rate": 100, "margin": 0, "section_width": 1}
    assert geocotton.spray(tmp_path / "out", include_suspected=True, **options).sheets[0].total > 0


def test_the_bundled_detectors_only_guess():
    assert all(read_detector(name).info.guesses for name in ("cottonet-n", "cottonet-s"))


@pytest.mark.parametrize(("cell_m", "per_m2"), [(2, 1), (2, 3), (1, 2), (5, 2)])
@pytest.mark.parametrize("rate", [0.05, 0.15])
def test_a_checked_detectors_false_alarms_make_at_most_one_percent(cell_m, per_m2, rate):
    """Its rate on this field is a tenth above the one that it states."""
    cells, _ = hectare(lambda east: 1.1 * rate, cell_m, per_m2, rate)
    assert (cells["patch"] > 0).mean() <= 0.01


@pytest.mark.parametrize(("share", "cell_m"), [(0.35, 2), (0.6, 2), (0.6, 1)])
def test_a_randomly_sick_field_is_one_patch(share, cell_m):
    assert (hectare(lambda east: share, cell_m)[0]["patch"] == 1).mean() > 0.98


@pytest.mark.parametrize(
    ("healthy_m", "per_m2"), [((0, 2), 4), ((0, 2), 1.75), ((0, 2), 1), ((50, 52), 4), ((50, 52), 1.75)]
)
def test_a_healthy_strip_is_not_outvoted_by_the_sick_crop_beside_it(healthy_m, per_m2):
    west, east = healthy_m
    cells, _ = hectare(lambda at_m: np.where((west <= at_m) & (at_m < east), 0, 0.7), per_m2=per_m2)
    strip = cells.within(area(west, 0, east, 100))
    assert (strip.sum(), (cells["patch"][strip] > 0).sum()) == (50, 0)
    assert (cells["patch"][~strip] > 0).mean() > 0.99


def test_a_focus_does_not_spread_to_the_edge_of_a_small_field():
    """The counts of a simulated round focus of 154 m², or 38 cells, in a field of 72."""
    rows = """
        0/9 0/8 0/6 4/8 2/8 1/7 1/7 0/8 0/8
        0/7 1/8 4/7 5/6 6/8 4/7 5/7 1/8 0/6
        0/9 3/7 2/7 4/6 6/8 4/7 4/6 4/8 0/8
        0/8 6/7 3/7 5/7 5/7 4/7 5/8 5/5 1/8
        0/8 4/7 3/5 6/7 6/8 4/8 6/6 5/8 0/7
        0/7 2/6 6/8 5/7 4/6 5/8 7/8 3/6 0/7
        0/8 1/6 3/7 3/6 5/7 6/8 5/8 0/5 0/8
        0/7 0/8 0/7 3/7 2/8 2/7 0/7 0/7 0/7
    """
    counts = np.array([cell.split("/") for cell in rows.split()], float)
    sick, plants = counts.T.reshape(2, 8, 9)
    hot, everywhere = sick >= 0.2 * plants, np.ones((8, 9), bool)
    assert (hot.sum(), filled_in(hot, everywhere, plants, sick, everywhere).sum()) == (43, 43)


def test_dead_plants_are_a_gap_but_a_track_and_a_headland_are_not(model, tmp_path):
    def stand(x, y):
        return None if (8 < x < 12 and 8 < y < 12) or 20 < x < 24 or y > 26 else "healthy"

    result = geocotton.run(crop_field(tmp_path / "f.tif", stand, (34, 32)), tmp_path / "out", model=model)
    assert result.hotspots[["condition", "area_m2", "action"]].values.tolist() == [
        ["canopy_gap", 16, "scout first"]
    ]


def test_ground_not_seen_is_not_clean(model, tmp_path):
    path = crop_field(tmp_path / "f.tif", two_patches)
    with rasterio.open(path, "r+") as raster:
        mask = np.full(raster.shape, 255, np.uint8)
        mask[100:200, 100:200] = 0
        raster.write_mask(mask)
    result = geocotton.run(
        path, tmp_path / "out", model=model, boundary=save_shapes(tmp_path / "b.geojson", area(0, 0, 30, 20))
    )
    assert result.hotspots["condition"].tolist() == ["leaf_reddening"]
    assert result.fields.loc[0, ["area_ha", "surveyed_ha"]].tolist() == pytest.approx(
        [0.06, 0.0464], rel=0.01
    )
    assert result.not_surveyed.geometry[0].contains(shapely.MultiPoint([at(6, 6), at(27, 10)]))
    assert not result.cells.intersects(at(6, 6)).any()
    assert "was not surveyed" in (tmp_path / "out/map.html").read_text("utf-8")


def test_a_coarse_mosaic_names_no_disease(mosaic, tmp_path):
    result = geocotton.run(mosaic, tmp_path / "out")
    assert result.detections.empty
    assert result.cells["plants"].isna().all()
    assert set(result.cells["status"]) == {"clean", "hotspot"}
    assert result.hotspots["condition"][result.hotspots.contains(at(18, 15))].tolist() == ["stress"]
    assert "The map rests on the canopy alone" in result.run["notes"][0]


def test_a_late_stage_names_no_disease(mosaic, model, tmp_path):
    result = geocotton.run(mosaic, tmp_path / "out", model=model, stage="open_boll")
    assert result.hotspots.empty
    assert result.fields["affected_ha"].isna().all()
    assert "Disease not assessed" in (tmp_path / "out/map.html").read_text("utf-8")


def test_own_classes_work_and_a_model_without_healthy_still_has_a_denominator(tmp_path):
    model = square_detector(tmp_path / "m.onnx", resolution=4, names=["Healthy", "Root Rot", "b"])
    result = geocotton.run(crop_field(tmp_path / "f.tif", two_patches), tmp_path / "out", model=model)
    assert result.hotspots["condition"][0] == "root_rot"
    assert result.cells["n_root_rot"].sum() == 64

    grid = Grid.covering(area(0, 0, 2, 2).bounds, 2)
    one = Plants(np.array([at(1, 1).coords[0]]), np.array(["rot"]), np.array([0.4]))
    assert build_cells(grid, green(grid), result.fields, one, ["rot"])["plants"].tolist() == [10]


def test_first_whether_then_why():
    info = DetectorInfo(classes=("healthy", "a", "b"), resolution_cm=1, exclusive_classes=True)
    names, confidence = diagnose(np.array([[0.4, 0.3, 0.3], [0.6, 0.4, 0], [0.1, 0.7, 0.1]]), info)
    assert names.tolist() == ["stress", "healthy", "a"]
    assert confidence == pytest.approx([0.6, 0.6, 0.7])


def test_statistics_agree_with_esda_and_scipy():
    from esda import G_Local
    from libpysal.weights import lat2W
    from scipy import stats

    values = np.random.default_rng(0).random((12, 9))
    values[2:6, 2:6] += 1
    z = getis_ord(values).ravel()
    assert z == pytest.approx(G_Local(values.ravel(), lat2W(12, 9, rook=False), "B", 0, star=True).Zs)
    adjusted = stats.false_discovery_control(2 * stats.norm.sf(np.abs(z)))
    assert (
        confidence_bins(z).tolist()
        == (np.sign(z) * sum(adjusted <= level for level in (0.1, 0.05, 0.01))).tolist()
    )
    assert np.ravel(wilson(np.array([3]), np.array([11]))) == pytest.approx(
        stats.binomtest(3, 11).proportion_ci(method="wilson")
    )
