"""Several flights: compare and batch."""

from dataclasses import replace

import geopandas as gpd
import pytest
import shapely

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
