"""Several flights: compare and batch."""

import shutil
from dataclasses import replace

import geopandas as gpd
import pytest
import rasterio.shutil
import shapely
from scenes import area, crop_field, save_shapes, scout, two_patches

import geocotton
from geocotton import GeocottonError
from geocotton.simulate import FieldSpec, Focus, simulate_field

BLIGHT, RED, WILT = (
    Focus(6, 6, 2, "bacterial_blight"),
    Focus(24, 6, 2.5, "leaf_reddening"),
    Focus(24, 20, 2.5, "fusarium_wilt"),
)
JUNE = FieldSpec(32, 26, "squaring", (BLIGHT, RED, WILT), row_angle_deg=5, seed=7)


def mapped_flight(spec, folder, shift=(0, 0), gsd_m=0.01, **options):
    field = simulate_field(spec, gsd_m, soil="loam")
    moved = replace(field, corner_m=(field.corner_m[0] + shift[0], field.corner_m[1] + shift[1]))
    return geocotton.run(moved.write(folder.with_suffix(".tif")), folder, **options).folder, moved


@pytest.fixture(scope="module")
def june(tmp_path_factory):
    return mapped_flight(JUNE, tmp_path_factory.mktemp("season") / "june")


def test_planted_change_is_recovered_from_flights_two_metres_apart(june, tmp_path):
    foci = (replace(BLIGHT, radius_m=4.5), RED, Focus(8, 20, 2.5, "leaf_variegation"))
    july, _ = mapped_flight(replace(JUNE, foci=foci), tmp_path / "july", (1.3, -1.5))
    comparison = geocotton.compare(june[0], july)
    assert comparison.progress.loc[1, ["offset_east_m", "offset_north_m"]].tolist() == pytest.approx(
        [1.3, -1.5], abs=0.1
    )
    changes = gpd.read_file(july / "change/change.gpkg")
    found = [
        changes["change"][changes.intersects(shapely.Point(june[1].on_map((f.x_m, f.y_m))))].tolist()
        for f in (*foci, WILT)
    ]
    assert (found, len(changes)) == ([["growing"], ["unchanged"], ["new"], ["gone"]], 4)
    assert set(geocotton.compare(july, june[0], output=tmp_path / "back").changes["change"]) == {
        "shrinking",
        "unchanged",
        "gone",
        "new",
    }


def test_an_unchanged_field_shows_no_change_even_where_one_flight_saw_less(june, tmp_path):
    field = replace(
        june[1], corner_m=(june[1].corner_m[0] + 1.1, june[1].corner_m[1] + 1.7), image=june[1].image[:1500]
    )
    geocotton.run(field.write(tmp_path / "f.tif"), tmp_path / "again")
    assert geocotton.compare(june[0], tmp_path / "again").changes["change"].tolist() == ["unchanged"] * 2


def test_another_resolution_is_never_reported_as_spread(june, tmp_path):
    coarse, _ = mapped_flight(
        replace(JUNE, foci=(Focus(9, 9, 7, "stress"),)), tmp_path / "coarse", gsd_m=0.018
    )
    comparison = geocotton.compare(june[0], coarse)
    assert set(comparison.changes["change"]) == {"not comparable"}
    assert comparison.progress["affected_ha"].isna().tolist() == [True, False]


def test_other_fields_cannot_be_compared(june, mapped):
    with pytest.raises(GeocottonError, match="share no surveyed ground"):
        geocotton.compare(june[0], mapped.folder)


def test_a_batch_goes_on_past_a_failure_and_skips_what_is_finished(mosaic, model, tmp_path):
    def outcomes(extra=""):
        flights = (
            f"[[flight]]\ninput = 'missing.tif'\noutput = 'a'\n[[flight]]\ninput = '{mosaic}'\noutput = "
            f"'b'\n{extra}"
        )
        (tmp_path / "season.toml").write_text(f"model = '{model}'\n{flights}")
        return [outcome.status for outcome in geocotton.batch(tmp_path / "season.toml")]

    assert outcomes() == ["failed", "done"]
    assert outcomes() == ["failed", "skipped"]
    assert outcomes("cell-size = 4") == ["failed", "done"]
    assert len(geocotton.open_result(tmp_path / "b").cells) == 30


def test_a_batch_maps_again_when_a_tile_or_a_part_of_the_boundary_changes(model, tmp_path):
    crop_field(tmp_path / "tile.tif", two_patches)
    rasterio.shutil.copy(tmp_path / "tile.tif", tmp_path / "all.vrt", "VRT")
    for name in ("north", "south"):
        save_shapes(tmp_path / f"{name}.shp", area(0, 0, 24, 20), name=[name])
    flight = "[[flight]]\ninput = 'all.vrt'\noutput = 'out'\nboundary = 'north.shp'"
    (tmp_path / "season.toml").write_text(f"model = '{model}'\n{flight}")

    def twice():
        return [geocotton.batch(tmp_path / "season.toml")[0].status for _ in range(2)]

    assert twice() == ["done", "skipped"]
    crop_field(tmp_path / "tile.tif", lambda x, y: "healthy")
    assert twice() == ["done", "skipped"]
    shutil.copy(tmp_path / "south.dbf", tmp_path / "north.dbf")
    assert twice() == ["done", "skipped"]
    result = geocotton.open_result(tmp_path / "out")
    assert (len(result.hotspots), result.fields["name"][0]) == (0, "south")


class TestMatching:
    @pytest.fixture
    def fly(self, model, tmp_path):
        def mapped(name, day, blight=(), reddening=(), visits=()):
            def planted(x, y):
                for condition, boxes in (("bacterial_blight", blight), ("leaf_reddening", reddening)):
                    if any(left < x < right and top < y < bottom for left, top, right, bottom in boxes):
                        return condition
                return "healthy"

            seen = scout(tmp_path / f"{name}.csv", *visits)
            mosaic = crop_field(tmp_path / f"{name}.tif", planted)
            return geocotton.run(mosaic, tmp_path / name, model=model, date=day, observations=seen)

        return mapped

    @staticmethod
    def rows(*results):
        changes = geocotton.compare(*(result.folder for result in results)).changes
        return changes[["change", "condition", "before_m2", "after_m2"]].round().values.tolist()

    def test_neighbours_are_not_chained_names_are_kept_and_dates_give_the_order(self, fly):
        june = fly(
            "june",
            "2026-06-01",
            [(4, 4, 10, 10)],
            [(16, 4, 20, 12)],
            [(18, 6, "fusarium wilt"), (6, 6, "aphids")],
        )
        july = fly("july", "2026-07-01", [(4, 4, 16, 14)])
        assert self.rows(july, june) == [["growing", "aphids", 36, 120], ["gone", "fusarium_wilt", 32, 0]]
        assert "From 2026-06-01 to 2026-07-01" in (july.folder / "change/change.html").read_text("utf-8")

    def test_patches_that_merged_are_not_gone(self, fly):
        june = fly("june", "2026-06-01", [(4, 4, 10, 10), (16, 4, 20, 10)])
        july = fly("july", "2026-07-01", [(4, 4, 20, 10)])
        rows = self.rows(june, july)
        assert {row[0] for row in rows} <= {"growing", "unchanged"}
        assert (len(rows), sum(row[3] for row in rows)) == (2, 96)

    def test_another_confirmed_cause_is_another_patch(self, fly):
        june = fly("june", "2026-06-01", [(4, 4, 10, 10)], visits=[(6, 6, "aphids")])
        july = fly("july", "2026-07-01", [(4, 4, 10, 10)], visits=[(6, 6, "root rot")])
        assert sorted(row[:2] for row in self.rows(june, july)) == [["gone", "aphids"], ["new", "root_rot"]]

    def test_a_patch_that_a_scout_cleared_is_gone(self, fly):
        june = fly("june", "2026-06-01", [(4, 4, 10, 10)])
        july = fly("july", "2026-07-01", [(4, 4, 10, 10)], visits=[(6, 6, "healthy")])
        assert self.rows(june, july) == [["gone", "bacterial_blight", 36, 0]]

    def test_a_patch_that_only_slipped_under_the_threshold_is_borderline(self, fly):
        june, july = (
            fly(name, day, [(4, 4, 10, 10)]) for name, day in (("a", "2026-06-01"), ("b", "2026-07-01"))
        )
        with july.package.sql() as sql:
            sql.execute("UPDATE cells SET patch = 0, incidence = 0.95 * incidence")
        assert self.rows(june, geocotton.verify(july.folder)) == [["borderline", "bacterial_blight", 36, 0]]

    def test_the_change_in_vigour_is_given_only_where_both_flights_have_it(self, fly):
        flights = [
            fly(name, day, [(4, 4, 10, 10)]) for name, day in (("a", "2026-06-01"), ("b", "2026-07-01"))
        ]

        def compared(*in_the_patch):
            for result, vigour in zip(flights, in_the_patch, strict=True):
                with result.package.sql() as sql:
                    sql.execute(
                        "UPDATE cells SET vigour = CASE WHEN patch THEN ?1 ELSE ?1 / ?1 END", (vigour,)
                    )
            comparison = geocotton.compare(*(result.folder for result in flights))
            return comparison, comparison.page.read_text("utf-8")

        comparison, page = compared(None, 0.5)
        assert ("vigour_change" in comparison.changes, "<h2>Change in vigour" in page) == (False, False)
        comparison, page = compared(0.8, 0.5)
        assert comparison.changes["vigour_change"].tolist() == pytest.approx([-0.3], abs=0.02)
        assert "Vigour 80% to 50%" in page
        cells = gpd.read_file(comparison.folder / "change.gpkg", layer="vigour")
        assert (cells["vigour_change"] < -0.2).sum() == 9
