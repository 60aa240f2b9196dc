import shutil
from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest
import rasterio
from PIL import ExifTags, Image, ImageFilter
from rasterio.vrt import WarpedVRT
from scipy.ndimage import binary_fill_holes

import geocotton
from geocotton import GeocottonError
from geocotton.cache import Cache
from geocotton.compute import Compute
from geocotton.mosaic import assembly, matching, reduced, render, stitch
from geocotton.mosaic.align import MATCHED, align
from geocotton.mosaic.camera import to_ground, to_picture
from geocotton.mosaic.flight import check_flight
from geocotton.mosaic.reduced import ReducedPhotos
from geocotton.photos import find_photos
from geocotton.simulate import FieldSpec, FlightSpec, fly, simulate_field
from geocotton.simulate.flight import gps_exif
from geocotton.survey.date import mosaic_day

SMALL = FlightSpec(640, 480, 0.6, 0.5)


@pytest.fixture(scope="module")
def field():
    return simulate_field(FieldSpec(12, 10, "squaring", seed=2), soil="loam")


@pytest.fixture(scope="module")
def flown(field, tmp_path_factory):
    return fly(field, tmp_path_factory.mktemp("flight"), SMALL)[0].parent


@pytest.fixture
def photos(flown, tmp_path):
    return shutil.copytree(flown, tmp_path / "карта памяти")


def on_truth_grid(path, field):
    with (
        rasterio.open(path) as raster,
        WarpedVRT(
            raster,
            crs=field.crs,
            transform=field.transform,
            width=field.image.shape[1],
            height=field.image.shape[0],
        ) as view,
    ):
        return view.read((1, 2, 3)).transpose(1, 2, 0)


def position_errors_m(path, field, search_m):
    """How far patches of the true field are from where the mosaic shows them."""
    mosaic, reach = on_truth_grid(path, field), int(search_m / field.gsd_m)
    padded = np.pad(mosaic[..., 1], reach)
    errors = []
    for top in range(100, len(mosaic) - 200, 200):
        for left in range(100, mosaic.shape[1] - 200, 200):
            around = padded[top : top + 100 + 2 * reach, left : left + 100 + 2 * reach]
            best = cv2.minMaxLoc(
                cv2.matchTemplate(
                    around, field.image[top : top + 100, left : left + 100, 1], cv2.TM_CCOEFF_NORMED
                )
            )[3]
            errors.append(np.hypot(*np.subtract(best, reach)) * field.gsd_m)
    return np.array(errors)


@pytest.mark.parametrize("stage", ["squaring", "boll"])
def test_with_rtk_plants_are_in_place_and_neither_doubled_nor_lost(stage, tmp_path):
    field = simulate_field(FieldSpec(14, 12, stage, row_angle_deg=90, seed=4), soil="loam")
    fly(field, tmp_path / "photos", replace(SMALL, tilt_deg=4, photos_per_battery=8))
    report = geocotton.make_mosaic(tmp_path / "photos", tmp_path / "m.tif")
    assert set(report.photos.values()) == {"matched"}
    assert position_errors_m(report.path, field, 1.2).max() < 0.1
    plants, unstitched = (
        geocotton.detect(path, tmp_path / path.stem).cells["plants"].sum()
        for path in (report.path, field.write(tmp_path / "field.tif"))
    )
    if stage == "squaring":
        assert plants == pytest.approx(len(field.plants.condition), rel=0.02)
    else:  # in a closed row the detector counts stretches, and not plants
        assert plants == pytest.approx(unstitched, rel=0.1)

    mosaic, truth = (
        cv2.resize(image[50:-50, 50:-50], (8, 8), interpolation=cv2.INTER_AREA) / 1.0
        for image in (on_truth_grid(report.path, field), field.image)
    )
    assert (mosaic.sum(2) / truth.sum(2)).std() < 0.03
    assert np.abs(mosaic / mosaic.sum(2, keepdims=True) - truth / truth.sum(2, keepdims=True)).max() < 0.01
    with rasterio.open(report.path) as raster:
        assert (raster.tags(ns="IMAGE_STRUCTURE")["LAYOUT"], raster.colorinterp[3].name) == ("COG", "alpha")


def test_with_three_metres_of_gps_noise(tmp_path):
    field = simulate_field(FieldSpec(36, 30, "flowering", seed=5), 0.03, soil="red")
    fly(field, tmp_path / "photos", FlightSpec(400, 300, 0.7, 0.6, gps_error_m=3))
    report = geocotton.make_mosaic(tmp_path / "photos", tmp_path / "m.tif")
    assert np.median(position_errors_m(report.path, field, 4)) < 1.5
    assert report.tie_error_m < 0.03


def test_a_pair_that_is_one_row_off_is_rejected(flown, tmp_path):
    flight = check_flight(flown, find_photos(flown), None, Compute())
    ties, _ = matching.match_flight(flight, ReducedPhotos(Cache(tmp_path)), Compute(), Cache(tmp_path))
    honest = align(flight, ties)
    ties.points[[3, 17, 30], 1, :, 0] += 0.96 / 6.4
    fooled = align(flight, ties)
    assert len(fooled.tie_error_m) == len(honest.tie_error_m) - 3
    assert (fooled.placed == MATCHED).all()
    assert np.abs(fooled.poses - honest.poses)[:, :2].max() < 0.03


def test_the_camera_model_inverts():
    pose, points = (
        np.array([3, -2, 40, 0.2, -0.1, 2.5, 0.6, 0.15, -0.05]),
        np.random.default_rng(0).uniform(-0.4, 0.4, (50, 2)),
    )
    assert to_picture(pose, to_ground(pose, points)) == pytest.approx(points, abs=1e-5)


def resave(path, change=lambda image: image, **tags):
    with Image.open(path) as image:
        image.load()
    change(image).save(path, quality=92, **{"exif": image.getexif(), "xmp": image.info["xmp"]} | tags)


def test_a_messy_card_and_every_photo_accounted_for(photos, field, tmp_path):
    paths = sorted(photos.iterdir())
    paths[1].write_bytes(paths[1].read_bytes()[:30_000])
    resave(paths[2], exif=b"")
    resave(paths[5], lambda image: Image.new("RGB", image.size, "grey"))
    resave(paths[7], lambda image: image.filter(ImageFilter.GaussianBlur(2.5)))
    resave(paths[9], xmp=b'drone-dji:GimbalPitchDegree="-45"')
    resave(paths[15], exif=gps_exif(10, 50))
    (photos / "101MEDIA").mkdir()
    paths[12].rename(photos / "101MEDIA/DJI_0001.JPG")
    shutil.copy(paths[0], photos / "copy.jpeg")
    for name in ("DJI_0099.MP4", "DJI_0099.SRT", "x.MRK", "._DJI_0001.JPG"):
        (photos / name).write_text("not a photo")

    report = geocotton.make_mosaic(photos, tmp_path / "m.tif")
    listed = pd.read_csv(tmp_path / "m.photos.csv", index_col="file")["outcome"]
    assert len(listed) == len(paths) + 1
    expected = {
        1: "damaged",
        2: "no GPS",
        5: "placed from its tags",
        7: "blurred",
        9: "oblique",
        15: "far from the rest",
    }
    for index, words in expected.items():
        assert words in listed[paths[index].name]
    assert (listed["101MEDIA/DJI_0001.JPG"], listed["copy.jpeg"]) == (
        "matched",
        "left out: a copy of another photo",
    )
    assert np.median(position_errors_m(report.path, field, 1)) < 0.05


def test_wrong_headings_and_missing_heights_do_not_matter(photos, field, tmp_path):
    for path in photos.iterdir():
        resave(path, xmp=b'drone-dji:GimbalYawDegree="77" drone-dji:RtkStdLon="0.02"')
    report = geocotton.make_mosaic(photos, tmp_path / "m.tif")
    assert report.gsd_m == pytest.approx(0.01, rel=0.03)
    assert position_errors_m(report.path, field, 1).max() < 0.1


def test_an_interrupted_job_resumes_and_a_finished_one_is_not_repeated(photos, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(stitch, "align", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        geocotton.run(photos, photos / "out")
    monkeypatch.setattr(matching, "find_features", None)
    first = geocotton.run(photos, photos / "out")
    monkeypatch.setattr(stitch, "render", None)
    assert geocotton.run(photos, photos / "out").cells.equals(first.cells)
    assert first.run["date"] == str(mosaic_day(first.mosaic_path)) == "2026-07-15"


def test_flights_that_cannot_make_a_mosaic(photos, field, tmp_path):
    fly(replace(field, corner_m=(233_000.0, 3_720_000.0)), photos / "south", SMALL)
    with pytest.raises(GeocottonError, match=r"separate fields, 3\.0 km apart"):
        geocotton.make_mosaic(photos, tmp_path / "m.tif")
    for path in (photos / "south").iterdir():
        resave(path, exif=b"")
    with pytest.raises(GeocottonError, match=r"0 usable photos.*no GPS"):
        geocotton.make_mosaic(photos / "south", tmp_path / "m.tif")
    for path in find_photos(photos)[2:]:
        path.unlink()
    with pytest.raises(GeocottonError, match="at least 3"):
        geocotton.make_mosaic(photos, tmp_path / "m.tif")


def test_the_flight_check_reads_the_flight_as_flown(flown):
    flight = check_flight(flown, find_photos(flown), None, Compute())
    assert flight.gsd_m == pytest.approx(0.01, rel=0.04)
    assert flight.overlap() == pytest.approx((0.63, 0.57), abs=0.08)
    assert "from the canopy. At 0.5 cm or finer, m would add" in " ".join(flight.describe(0.005, "m"))


def test_plan():
    plan = geocotton.plan(camera="DJI Phantom 4 Pro", area=10)
    assert (plan.height_m, plan.line_spacing_m, plan.photos) == (
        pytest.approx(36.48),
        pytest.approx(19.152),
        18 * 36,
    )
    with pytest.raises(GeocottonError, match="Did you mean `mavic-3e`"):
        geocotton.plan(camera="mavik-3e", area=10)


def test_a_real_flight_with_wrong_heading_tags(data, tmp_path):
    report = geocotton.make_mosaic(data / "flights/brighton", tmp_path / "m.tif", resolution=20)
    assert list(report.photos.values()) == ["matched"] * 18
    assert report.tie_error_m < 0.1


def test_the_mosaic_is_the_same_however_the_work_is_shared_out(flown, tmp_path, monkeypatch):
    whole = geocotton.make_mosaic(flown, tmp_path / "whole.tif").path
    monkeypatch.setattr(matching, "_MOST_PAIRS", 16)
    monkeypatch.setattr(render, "_MOST_SQUARES", 50)
    monkeypatch.setattr(assembly, "_MOST_IN_MEMORY", 1)
    parts = geocotton.make_mosaic(flown, tmp_path / "parts.tif").path
    with rasterio.open(whole) as first, rasterio.open(parts) as second:
        pixels = first.read()
        assert np.abs(pixels.astype(int) - second.read()).max() <= 1
    painted = pixels[3] == 255
    assert (binary_fill_holes(painted) == painted).all()


def test_a_photo_is_decoded_small_only_once(flown, tmp_path, monkeypatch):
    decoded, load_rgb = [], reduced.load_rgb
    monkeypatch.setattr(reduced, "load_rgb", lambda path, px: decoded.append(path) or load_rgb(path, px))
    geocotton.make_mosaic(flown, tmp_path / "m.tif")
    assert sorted(decoded) == find_photos(flown)


def test_photos_stored_on_their_side(photos, field, tmp_path):
    for path in sorted(photos.iterdir())[::2]:
        with Image.open(path) as image:
            exif = image.getexif()
        exif[ExifTags.Base.Orientation] = 6
        resave(path, lambda image: image.transpose(Image.Transpose.ROTATE_90), exif=exif)
    report = geocotton.make_mosaic(photos, tmp_path / "m.tif")
    assert position_errors_m(report.path, field, 1).max() < 0.1
