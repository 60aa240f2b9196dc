"""Which files of a drone's card are used: other cameras, other makers' tags, and multispectral bands."""

import shutil
from collections import Counter

import pytest
from cards import CAMERAS, multispectral_card
from PIL import ExifTags, Image, ImageOps

from geocotton import GeocottonError
from geocotton.compute import Compute
from geocotton.mosaic.flight import check_flight
from geocotton.mosaic.nodeodm import odm_options, upload_names
from geocotton.mosaic.reduced import reduce_photo
from geocotton.mosaic.tags import read_photo
from geocotton.photos import find_photos
from geocotton.simulate import FieldSpec, FlightSpec, fly, simulate_field


@pytest.fixture(scope="module")
def flown(tmp_path_factory):
    field = simulate_field(FieldSpec(8, 6), 0.02)
    return fly(field, tmp_path_factory.mktemp("flight"), FlightSpec(240, 180, 0.5, 0.5))


def checked(folder, takes_bands=False):
    return check_flight(folder, find_photos(folder), None, Compute(), takes_bands)


def copy(source, target, change=lambda image: image, focal_35mm=None, xmp=None):
    with Image.open(source) as image:
        exif = image.getexif()
        if focal_35mm:
            exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = focal_35mm
        change(image).save(target, exif=exif, xmp=image.info["xmp"] if xmp is None else xmp.encode())
    return target


SKYDIO_ATTRIBUTES = """<drone-skydio:VehicleOrientationNED drone-skydio:Pitch="2" drone-skydio:Yaw="5"/>
<drone-skydio:CameraOrientationNED drone-skydio:Roll="0.1" drone-skydio:Pitch="-7.5" drone-skydio:Yaw="127"/>
<drone-skydio:CameraOrientationFLU drone-skydio:Pitch="7.5" drone-skydio:Yaw="-37"/>"""
SKYDIO_ELEMENTS = """<drone-skydio:CameraOrientationFLU rdf:parseType="Resource">
<drone-skydio:Pitch>89</drone-skydio:Pitch></drone-skydio:CameraOrientationFLU>
<drone-skydio:CameraOrientationNED rdf:parseType="Resource"><drone-skydio:Pitch>-89</drone-skydio:Pitch>
<drone-skydio:Yaw>12</drone-skydio:Yaw></drone-skydio:CameraOrientationNED>"""
MINI_2 = """drone-dji:GimbalRollDegree="+0.00" drone-dji:GimbalYawDegree="+0.00"
drone-dji:GimbalPitchDegree="+0.00" drone-dji:FlightYawDegree="+179.90"
drone-dji:RelativeAltitude="+79.40" """


@pytest.mark.parametrize(
    ("xmp", "tilt_yaw_height"),
    [
        (MINI_2, (None, 179.9, 79.4)),
        (MINI_2.replace('GimbalYawDegree="+0.00', 'GimbalYawDegree="+178'), (90, 178, 79.4)),
        (SKYDIO_ATTRIBUTES, (82.5, 127, None)),
        (SKYDIO_ELEMENTS, (1, 12, None)),
        ("<drone-parrot:CameraPitchDegree>-78.5</drone-parrot:CameraPitchDegree>", (11.5, None, None)),
        ('drone:GimbalPitchDegree="-30" drone:GimbalYawDegree="9" Camera:Pitch="60"', (60, 9, None)),
        (
            'Camera:Pitch="8850/100" Camera:Yaw="-45/2" Camera:AboveGroundAltitude="1221/20"',
            (88.5, -22.5, 61.05),
        ),
        ('Camera:Pitch="3" Camera:AboveGroundAltitude="0/0"', (3, None, None)),
        ('Camera:Pitch="-89"', (1, None, None)),
    ],
)
def test_each_makers_angles(xmp, tilt_yaw_height, flown, tmp_path):
    path = copy(flown[0], tmp_path / "a.jpg", xmp=xmp)
    photo = read_photo(path, reduce_photo(path))
    assert (photo.tilt_deg, photo.yaw_deg, photo.height_m) == pytest.approx(tilt_yaw_height)


def false_colour(image):
    return ImageOps.colorize(image.convert("L"), "navy", "yellow").resize((80, 64))


@pytest.mark.parametrize(
    ("name", "twin", "reason"),
    [
        ("{}_T.JPG", {"change": false_colour}, "thermal"),
        ("{}_V.JPG", {"xmp": 'drone-dji:ImageSource="InfraredCamera"'}, "thermal"),
        ("IRX_{}.JPG", {"change": false_colour}, "second camera"),
        ("{}_R.JPG", {"change": lambda image: image.convert("L").convert("RGB").resize((80, 64))}, "colour"),
        ("{}_Z.JPG", {"change": lambda image: image.resize((300, 225)), "focal_35mm": 42}, "second camera"),
    ],
)
def test_of_cameras_that_fire_together_the_wide_rgb_one_is_used(name, twin, reason, flown, tmp_path):
    for path in flown:
        shutil.copy(path, tmp_path)
        copy(path, tmp_path / name.format(path.stem), **twin)
    flight = checked(tmp_path)
    assert [photo.path.name for photo in flight.photos] == [path.name for path in flown]
    assert [reason in why for why in flight.left_out.values()] == [True] * len(flown)


def test_two_cameras_that_flew_different_parts_are_both_used(flown, tmp_path):
    for index, path in enumerate(flown):
        copy(path, tmp_path / path.name, focal_35mm=28 if index < len(flown) / 2 else None)
    assert not checked(tmp_path).left_out


@pytest.mark.parametrize("with_ids", [True, False])
@pytest.mark.parametrize("camera", CAMERAS)
def test_a_multispectral_card_goes_to_odm_in_whole_captures(camera, with_ids, flown, tmp_path):
    damaged, *captures = multispectral_card(camera, flown, tmp_path, with_ids)
    damaged["NIR"].write_bytes(damaged["NIR"].read_bytes()[:5000])
    flight = checked(tmp_path, takes_bands=True)

    names = upload_names(flight)
    expected = {path for own in captures for band, path in own.items() if band or camera != "sequoia"}
    assert set(names.values()) == expected
    assert set(flight.left_out) == set(find_photos(tmp_path)) - expected
    assert flight.left_out[damaged["Red"]] == "its capture lacks a band"
    assert odm_options(flight, None, [])["radiometric-calibration"] == "camera"
    if camera == "micasense":  # ODM can still pair the bands by name
        assert set(Counter(name.rpartition("_")[0] for name in names).values()) == {5}


def test_pictures_of_the_panel_are_not_sent(flown, tmp_path):
    panel = multispectral_card("micasense", flown, tmp_path)[0]
    tag = b"<MicaSense:CaptureId>id0</MicaSense:CaptureId>"
    for path in panel.values():
        path.write_bytes(path.read_bytes().replace(tag, b'Camera:CalibrationPicture="2"'.rjust(len(tag))))
    assert checked(tmp_path, takes_bands=True).left_out == dict.fromkeys(
        panel.values(), "of the calibration panel"
    )


@pytest.mark.parametrize("camera", ["mavic-3m", "p4m", "sequoia"])
def test_the_built_in_stitcher_says_that_it_uses_the_rgb_photos_only(camera, flown, tmp_path):
    captures = multispectral_card(camera, flown, tmp_path)
    flight = checked(tmp_path)
    assert [photo.path for photo in flight.photos] == [capture[""] for capture in captures]
    assert "used the RGB photos only" in " ".join(flight.describe(0.02, "m"))
    assert "radiometric-calibration" not in odm_options(flight, None, [])


def test_the_built_in_stitcher_refuses_a_card_without_rgb(flown, tmp_path):
    multispectral_card("micasense", flown, tmp_path)
    with pytest.raises(GeocottonError, match=r"no RGB photos.*--nodeodm"):
        checked(tmp_path)
