"""Prescriptions, read back by readers that share no code with the writers."""

import json
import shutil
import subprocess
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import shapefile
import shapely
from lxml import etree
from PIL import Image
from scenes import UTM, add_rows, area, at, crop_field, save_shapes, scout, two_patches

import geocotton
from geocotton import GeocottonError
from geocotton.spray import machines

APHIDS = {"condition": "aphids", "rate": 120}


def in_utm(rates, shapes):
    return gpd.GeoDataFrame({"rate": rates}, geometry=list(shapes), crs=4326).to_crs(UTM)


def grid_cells(values, west, south, width, height):
    row, column = np.indices(values.shape).reshape(2, -1)
    return in_utm(
        values.ravel(),
        shapely.box(
            west + column * width,
            south + row * height,
            west + (column + 1) * width,
            south + (row + 1) * height,
        ),
    )


def read_back(path):
    """Polygons with their rate in L/ha, or as written in a shapefile."""
    if path.suffix == ".shp":
        with shapefile.Reader(path) as file:
            assert (file.shapeType, list(file.fields[1])) == (5, ["RATE", "N", 9, 3])
            assert path.with_suffix(".prj").read_text().startswith('GEOGCS["GCS_WGS_1984"')
            return in_utm(
                [record[0] for record in file.records()], [shapely.geometry.shape(s) for s in file.shapes()]
            )
    if path.suffix == ".tif":
        width, _, _, height, x, y = map(float, path.with_suffix(".tfw").read_text().split())
        with Image.open(path) as image:
            assert image.mode == "F"
            values = np.asarray(image)[::-1]
        return grid_cells(values, x - width / 2, y + (len(values) - 0.5) * height, width, -height)
    grid = etree.parse(path).find("TSK/GRD").attrib
    values = (
        np.fromfile(path.with_name(grid["G"] + ".bin"), "<i4").reshape(int(grid["F"]), int(grid["E"])) / 1e4
    )
    return grid_cells(values, *(float(grid[key]) for key in "BADC"))


def sheet_text(job):
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext")
    pdf = next(file for file in job.files if file.suffix == ".pdf")
    return " ".join(subprocess.check_output(["pdftotext", "-layout", pdf, "-"], encoding="utf-8").split())


@pytest.fixture(scope="module")
def speckled(tmp_path_factory, model):
    """60 by 50 m with scattered hotspots; its eastern 10 m were not flown."""
    folder = tmp_path_factory.mktemp("speckled")
    sick = np.random.default_rng(0).random((25, 25)) < 0.04
    path = crop_field(
        folder / "f.tif",
        lambda x, y: "bacterial_blight" if sick[int(y // 2), int(x // 2)] else "healthy",
        (50, 50),
    )
    return geocotton.run(path, folder / "out", model=model)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "machine",
    [
        {"display": "deere"},
        {"display": "trimble-gfx"},
        {"display": "case-ih"},
        {"format": "isoxml"},
        {"format": "agras"},
    ],
    ids=str,
)
def test_random_fields_with_holes_and_exclusions(machine, seed, speckled, tmp_path, monkeypatch):
    monkeypatch.setitem(machines.DISPLAYS, "case-ih", machines.Profile("Shapefile", max_polygons=14))
    rng = np.random.default_rng(seed)
    spot = lambda: at(*rng.uniform(8, 42, 2))
    corners = [
        at(30 + r * 1.2 * np.cos(a), 25 + r * np.sin(a))
        for a, r in zip(np.linspace(0, 6, 9), rng.uniform(18, 27, 9), strict=True)
    ]
    field = shapely.Polygon(corners).difference(spot().buffer(3))
    hives, creek, house = (
        shapely.MultiPoint([spot(), spot()]),
        shapely.LineString([spot(), spot(), spot()]),
        spot().buffer(2, cap_style="square"),
    )
    exclude = [
        f"{save_shapes(tmp_path / 'hives.geojson', hives)}=4",
        f"{save_shapes(tmp_path / 'creek.shp', creek)}=5ft",
        save_shapes(tmp_path / "house.kml", house),
    ]
    shape = {
        "margin": [3, 0, 1, 0.5][seed],
        "section_width": [3, 4, 1, 2][seed],
        "heading": [None, None, 35, 110][seed],
    }
    job = geocotton.spray(
        speckled.folder,
        tmp_path / "usb",
        **APHIDS,
        hotspots="all",
        boundary=save_shapes(tmp_path / "b.gpkg", field),
        exclude=exclude,
        **machine,
        **shape,
    )

    (sheet,) = job.sheets
    written = read_back(tmp_path / "usb" / sheet.file)
    whole, treated = written.union_all(), written[written["rate"] > 0].union_all()
    assert set(written["rate"]) == {0, 120}
    assert written.is_valid.all()
    assert field.difference(whole).area < 0.01
    assert written.area.sum() - whole.area < 0.01
    assert treated.difference(field).area < 1e-3
    assert treated.distance(hives) >= 4
    assert treated.distance(creek) >= 1.524
    assert not treated.intersects(house)
    assert treated.intersection(area(50.1, -20, 90, 90)).area == 0
    assert 120 * treated.area / 1e4 == pytest.approx(sheet.total, rel=1e-3)
    for hotspot in speckled.hotspots[speckled.hotspots.intersects(field)].itertuples():
        assert hotspot.geometry.difference(treated).area == pytest.approx(
            sheet.left_out_m2.get(hotspot.number, 0), abs=0.01
        )
    assert set(sheet.unplanned) == set(speckled.hotspots["number"][~speckled.hotspots.intersects(field)])
    if machine == {"display": "trimble-gfx"}:
        assert not shapely.get_num_interior_rings(written.geometry.to_numpy()).any()
    if machine == {"display": "case-ih"}:
        assert len(written) <= 14


def test_a_contractors_coarse_mosaic_reaches_a_deere_stick_in_two_commands(cli, boundary, tmp_path):
    path = crop_field(tmp_path / "3cm.tif", two_patches, gsd_m=0.03125)
    assert cli("run", path, "-o", tmp_path / "out", "--boundary", boundary).returncode == 0
    done = cli(
        "spray",
        tmp_path / "out",
        "--condition",
        "jassids",
        "--rate",
        90,
        "--hotspots",
        "all",
        "--display",
        "deere",
        "-o",
        tmp_path / "usb",
    )
    assert done.returncode == 0, done.stderr
    written = read_back(tmp_path / "usb/Rx/North_jassids.shp")
    assert written["rate"][written.contains(at(18, 15))].tolist() == [90]


def test_only_confirmed_hotspots_by_default(folder, tmp_path):
    with pytest.raises(GeocottonError, match=r"1 is only suspected.*Nothing was written"):
        geocotton.spray(folder, tmp_path / "usb", condition="bacterial blight", rate=100)
    assert not (tmp_path / "usb").exists()
    job = geocotton.spray(folder, condition="bacterial blight", rate=150, include_suspected=True)
    assert job.sheets[0].plan.treated.equals(area(1, 1, 11, 11))
    text = sheet_text(job)
    for words in (
        "column RATE, unit L/ha",
        "0.01 ha of 0.048 ha",
        "Total 1.5 L",
        "Saving 79%",
        "included by the planner: hotspot 1",
        "copper is used in India",
    ):
        assert words in text


def test_the_saving_needs_a_check_outside_the_hotspots(folder, tmp_path):
    def after(*rows):
        geocotton.verify(folder, observations=scout(tmp_path / "s.csv", *rows))
        return geocotton.spray(folder, **APHIDS).sheets[0]

    assert "nobody checked" in after((6, 6, "aphids")).no_saving
    assert after((22, 2, "healthy")).saving == pytest.approx(1 - 100 / 480)
    sheet = after((2, 18, "aphids"))
    assert (sheet.saving, "also found outside" in sheet.no_saving) == (None, True)


def test_overrides_own_zones_and_narrow_zones(folder, tmp_path):
    add_rows(
        folder,
        "overrides",
        area(0, 0, 6, 20),
        area(20, 0, 24, 4),
        area(12, 0, 16, 4),
        action=["none", "spray", "spray"],
        condition=[None, "aphids", "jassids"],
    )
    zones = save_shapes(tmp_path / "z.gpkg", area(2, 10, 14, 10.5))
    sheet = geocotton.spray(folder, **APHIDS, zones=zones).sheets[0]
    assert list(sheet.decisions) == ["the planner's own zones", "the user's overrides layer"]
    assert sheet.plan.treated.contains(shapely.union(area(20, 0, 24, 4), area(6.1, 8.8, 14, 11.7)))
    assert not sheet.plan.treated.intersects(shapely.union(area(0, 0, 6, 20), area(12, 0, 16, 4)))


def test_zones_follow_the_driving_direction(folder):
    treated = (
        geocotton.spray(folder, **APHIDS, hotspots="1", heading=30, margin=0, section_width=1)
        .sheets[0]
        .plan.treated
    )
    sides = np.diff(shapely.get_coordinates(treated.geoms[0].exterior), axis=0)
    assert np.cos(4 * (np.arctan2(*sides.T) - np.radians(30))) == pytest.approx(1, abs=1e-4)
    assert treated.contains(area(4, 4, 8, 8))


def test_rates_by_incidence_and_units(model, boundary, tmp_path):
    def thinner(x, y):
        return "healthy" if x > 12 and int(x * 2) % 2 else two_patches(x, y)

    geocotton.run(crop_field(tmp_path / "f.tif", thinner), tmp_path / "out", model=model, boundary=boundary)
    job = geocotton.spray(
        tmp_path / "out",
        condition="aphids",
        rate=10,
        rate_class=["0.7=15"],
        unit="gal/ac",
        hotspots="all",
        format="isoxml",
    )
    cells = read_back(tmp_path / "out/spray/TASKDATA/TASKDATA.XML")
    assert [cells["rate"][cells.contains(at(*xy))].item() for xy in ((6, 6), (18, 15))] == pytest.approx(
        [140.309, 93.54], abs=1e-3
    )
    assert job.sheets[0].total * 3.785412 == pytest.approx((cells["rate"] * cells.area).sum() / 1e4, rel=1e-3)


def test_a_prescription_for_each_field(folder, tmp_path):
    fields = save_shapes(tmp_path / "b.gpkg", area(0, 0, 12, 20), area(12, 0, 24, 20), name=["北", "../南"])
    job = geocotton.spray(
        folder, tmp_path / "usb", **APHIDS, hotspots="all", boundary=fields, display="trimble-fmx"
    )
    assert [sheet.file for sheet in job.sheets] == [
        "AgGPS/Prescriptions/field_aphids.shp",
        "AgGPS/Prescriptions/field_2_aphids.shp",
    ]


@pytest.fixture
def taskdata(folder, tmp_path):
    """An L-shaped field, treated only in its north-west."""
    field = save_shapes(
        tmp_path / "b.gpkg",
        area(0, 0, 24, 20).difference(area(12, 0, 24, 9)),
        name=['<A & "B"> ' + "long " * 9],
    )
    geocotton.spray(folder, tmp_path / "usb", **APHIDS, hotspots="1", boundary=field, format="isoxml")
    return tmp_path / "usb/TASKDATA"


def test_isoxml_passes_the_schema(taskdata, data):
    etree.XMLSchema(etree.parse(data / "formats/isoxml-xsd/ISO11783_TaskFile_V3-3.xsd")).assertValid(
        etree.parse(taskdata / "TASKDATA.XML")
    )


def test_the_npm_reader_puts_the_cells_in_the_right_place(taskdata):
    reader = Path(__file__).parent / "isoxml_reader"
    if not (reader / "node_modules").is_dir():
        pytest.skip("needs `npm install` in tests/isoxml_reader")
    archive = shutil.make_archive(taskdata.parent / "task", "zip", taskdata.parent, "TASKDATA")
    cells = gpd.GeoDataFrame.from_features(
        json.loads(subprocess.check_output(["node", reader / "read.js", archive])), 4326
    ).to_crs(UTM)
    assert (
        cells[cells["0001"] == 1_200_000].buffer(0.01).union_all().hausdorff_distance(area(1, 1, 11, 11))
        < 1.5
    )


def test_a_terminals_own_task_data_is_not_overwritten(taskdata, folder):
    geocotton.spray(folder, taskdata.parent, **APHIDS, hotspots="2", format="isoxml")
    file = taskdata / "TASKDATA.XML"
    file.write_text(file.read_text().replace('DataTransferOrigin="1"', 'DataTransferOrigin="2"'))
    with pytest.raises(GeocottonError, match="another program"):
        geocotton.spray(folder, taskdata.parent, **APHIDS, hotspots="1", format="isoxml")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rate": 0}, "greater than 0"),
        ({"rate": -5}, "greater than 0"),
        ({"rate": 50_000}, "not a believable rate"),
        ({"rate": float("nan")}, "finite"),
        ({"unit": "pints"}, "--unit cannot be 'pints'"),
        ({"condition": "afids"}, "Did you mean `aphids`"),
        ({"condition": "fusarium wilt"}, "No spray helps.*lives in the soil"),
        ({"condition": "leaf_variegation"}, "No spray helps"),
        ({"condition": "herbicide_damage"}, "No spray helps"),
        ({"hotspots": "1,9"}, "`9` is not a hotspot"),
        ({"format": "agras", "unit": "kg/ha"}, "L/ha"),
        ({"rate_class": ["60=150"]}, "SHARE=RATE"),
    ],
)
def test_bad_requests(options, message, mapped, tmp_path):
    with pytest.raises(GeocottonError, match=message):
        geocotton.spray(mapped.folder, tmp_path / "usb", **APHIDS | {"hotspots": "1"} | options)
    assert not (tmp_path / "usb").exists()


def test_bad_exclusions_and_a_missing_boundary(mapped, speckled, tmp_path):
    no_crs = save_shapes(tmp_path / "pond.shp", area(0, 0, 1, 1))
    no_crs.with_suffix(".prj").unlink()
    cases = {
        no_crs: "no coordinate system",
        save_shapes(tmp_path / "far.gpkg", area(9000, 0, 9001, 1)): "km from the field",
        save_shapes(tmp_path / "hive.gpkg", at(1, 1)): "need a buffer",
        save_shapes(tmp_path / "ponds.gpkg", area(0, 0, 1, 1), None): "feature 2 has no shape",
        f"{tmp_path / 'hive.gpkg'}=500": "All the chosen ground is excluded",
    }
    for entry, message in cases.items():
        with pytest.raises(GeocottonError, match=message):
            geocotton.spray(mapped.folder, tmp_path / "usb", **APHIDS, hotspots="1", exclude=[entry])
    with pytest.raises(GeocottonError, match="real boundary"):
        geocotton.spray(speckled.folder, tmp_path / "usb", **APHIDS, hotspots="1")


def test_a_ditch_round_the_field_keeps_only_its_buffer_clear(mapped, tmp_path):
    ditch = save_shapes(tmp_path / "ditch.gpkg", area(-1, -1, 25, 21).boundary)
    job = geocotton.spray(mapped.folder, tmp_path / "usb", **APHIDS, hotspots="1", exclude=[f"{ditch}=2"])
    assert job.sheets[0].total == pytest.approx(1.2, rel=0.03)


def test_the_users_table_can_allow_a_spray(mapped, tmp_path):
    (tmp_path / "t.toml").write_text('[fusarium_wilt]\naction = "spray"')
    job = geocotton.spray(
        mapped.folder, tmp_path, condition="fusarium_wilt", rate=50, hotspots="1", actions=tmp_path / "t.toml"
    )
    assert job.sheets[0].total == pytest.approx(0.5)
