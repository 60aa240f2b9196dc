import zipfile

import pandas as pd
import pytest
import shapely
from scenes import UTM, area, at, save_shapes

import geocotton
from geocotton import GeocottonError
from geocotton.inputs.vectors import read_fields, read_shapes

WEST_HALF, EVERYWHERE = area(0, 0, 12, 20), shapely.box(-1e8, -1e8, 1e8, 1e8)


@pytest.mark.parametrize("ending", [".shp", ".gpkg", ".geojson", ".kml", ".zip", ".kmz"])
def test_every_format_gives_the_same_field(ending, tmp_path):
    (tmp_path / "in").mkdir()
    path = save_shapes(
        tmp_path / "in" / f"b{ {'.zip': '.shp', '.kmz': '.kml'}.get(ending, ending) }",
        WEST_HALF,
        crs=4326,
        Name=["Пахта 北"],
    )
    if ending in (".zip", ".kmz"):
        path = tmp_path / f"my field{ending}"
        with zipfile.ZipFile(path, "w") as archive:
            for file in (tmp_path / "in").iterdir():
                archive.write(file, f"export/{file.name}")
                archive.writestr(f"__MACOSX/export/._{file.name}", "junk")
    fields = read_fields(path, EVERYWHERE, UTM)
    assert fields["name"].tolist() == ["Пахта 北"]
    assert fields.geometry[0].hausdorff_distance(WEST_HALF) < 1e-3


def test_ground_outside_the_boundary_is_left_out(mosaic, model, tmp_path):
    result = geocotton.run(
        mosaic, tmp_path / "out", model=model, boundary=save_shapes(tmp_path / "b.geojson", WEST_HALF)
    )
    assert result.hotspots["condition"].tolist() == ["bacterial_blight"]
    assert result.cells["plants"].sum() == 24 * 40


def test_each_field_has_its_own_figures(mosaic, model, tmp_path):
    shapes = area(0, 0, 6, 20), area(6, 0, 24, 20), area(900, 0, 950, 50)
    geocotton.run(
        mosaic,
        tmp_path / "out",
        model=model,
        boundary=save_shapes(tmp_path / "b.gpkg", *shapes, name=["A", "A", "far"]),
    )
    summary = pd.read_csv(tmp_path / "out/summary.csv")
    assert summary[["name", "area_ha", "affected_ha", "suspected_hotspots"]].values.tolist() == [
        ["A", 0.012, 0.0008, 1],
        ["A (2)", 0.036, 0.0016, 2],
    ]


def test_bow_ties_closed_lines_and_nested_outlines_become_fields(tmp_path):
    bow_tie = shapely.Polygon([at(0, 0), at(10, 10), at(10, 0), at(0, 10)])
    path = save_shapes(
        tmp_path / "b.geojson", bow_tie, shapely.LineString(area(20, 0, 30, 10).exterior), area(0, 0, 30, 10)
    )
    assert read_fields(path, EVERYWHERE, UTM).area.tolist() == pytest.approx([50, 100, 150], abs=0.01)


def test_bad_boundaries_name_their_cause(tmp_path):
    no_crs = save_shapes(tmp_path / "b.shp", WEST_HALF)
    no_crs.with_suffix(".prj").unlink()
    (tmp_path / "junk.kml").write_text("not xml")
    cases = {
        no_crs: "no coordinate system",
        save_shapes(tmp_path / "far.gpkg", area(9000, 0, 9100, 50)): "9.0 km away",
        save_shapes(tmp_path / "point.gpkg", at(1, 1)): "only points",
        tmp_path / "junk.kml": "cannot be read",
        tmp_path / "missing.shp": "does not exist",
    }
    for path, message in cases.items():
        with pytest.raises(GeocottonError, match=message):
            read_fields(path, area(0, 0, 24, 20), UTM)


def test_real_boundary_files(data):
    expected = {
        "PolyMZ_wgs84_MixedPartFieldsTypes.shp": ("EPSG:32754", 2),
        "field_boundary_with_holes.shp": ("EPSG:32614", 1),
        "multi_field.zip": ("EPSG:32616", 4),
        "paddocks.kml": ("EPSG:32760", 74),
        "zones_inside_test_tif.geojson": ("EPSG:32616", 20),
    }
    for name, (crs, count) in expected.items():
        fields = read_fields(data / "boundaries" / name, EVERYWHERE, crs)
        assert fields["name"].nunique() == count
        assert fields.is_valid.all()
        assert not fields.has_z.any()
    with pytest.raises(GeocottonError, match=r"\.shx"):
        read_shapes(data / "boundaries/incomplete-shp.zip", UTM)
