"""What a flight photo says about itself, in EXIF and XMP."""

import re
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image

from geocotton.photos import at_most, gps_position, load_rgb, number, open_photo

PLAIN_GPS_M = 2.5
_USUAL_FOCAL = 0.7
_MM_PER_UNIT = {2: 25.4, 3: 10.0, 4: 1.0}
_XMP_VALUE = re.compile(rb"([\w-]+:\w+)(?:=[\"']|>)\s*([-+\d.eE]+)\s*[\"'<]")


@dataclass(frozen=True)
class Photo:
    path: Path
    width: int
    height: int
    """Of the upright picture. Size tags are not used: they survive resizing."""
    camera: str
    focal: float
    """Focal length as a share of the long side."""
    longitude: float | None
    latitude: float | None
    gps_error_m: float
    height_m: float | None
    yaw_deg: float | None
    """Clockwise from north to the top of the picture. Only a hint: some are 180 degrees wrong."""
    tilt_deg: float | None
    colour: bool
    sharpness: float
    taken: str

    @property
    def long_px(self) -> int:
        return max(self.width, self.height)


def read_photo(path: Path) -> Photo:
    """Read the tags, and decode the picture small to find damage and blur."""
    with open_photo(path) as image:
        exif, position = image.getexif(), gps_position(image)
        xmp = {
            name.decode(): number(value) for name, value in _XMP_VALUE.findall(image.info.get("xmp") or b"")
        }
        details = exif.get_ifd(ExifTags.IFD.Exif)
        orientation = exif.get(ExifTags.Base.Orientation, 1)
        width, height = image.size[::-1] if orientation in (5, 6, 7, 8) else image.size
        focal, colour = _focal(image, details), image.mode not in ("L", "I", "F", "I;16", "I;16B")

    def first(*names: str) -> float | None:
        return next((xmp[name] for name in names if xmp.get(name) is not None), None)

    yaw = first("drone-dji:GimbalYawDegree", "drone-dji:FlightYawDegree", "sensefly:Heading", "Camera:Yaw")
    if yaw is not None and abs(first("drone-dji:GimbalRollDegree") or 0) > 90:
        yaw += 180  # looking straight down, DJI may report the same attitude as rolled over
    pitch = first("drone-dji:GimbalPitchDegree")
    error = max(first("drone-dji:RtkStdLon", "Camera:GPSXYAccuracy") or 0, first("drone-dji:RtkStdLat") or 0)
    above = first("drone-dji:RelativeAltitude", "sensefly:Height", "Camera:AboveGroundAltitude")
    return Photo(
        path=path,
        width=width,
        height=height,
        camera=f"{exif.get(ExifTags.Base.Model, '')}".strip("\0 ") + f" {focal:.2f}",
        focal=focal,
        longitude=position[0] if position else None,
        latitude=position[1] if position else None,
        gps_error_m=max(2 * error, 0.03) if error else PLAIN_GPS_M,  # receivers flatter themselves
        height_m=above,
        yaw_deg=yaw if orientation in (0, 1) else None,
        tilt_deg=None if pitch is None else abs(pitch + 90),
        colour=colour,
        sharpness=_sharpness(load_rgb(path, 900)),
        taken=str(details.get(ExifTags.Base.DateTimeOriginal, "")),
    )


def _focal(image: Image.Image, details: dict) -> float:
    tag = ExifTags.Base
    focal_mm, density = number(details.get(tag.FocalLength)), number(details.get(tag.FocalPlaneXResolution))
    tagged_px = max(
        number(details.get(tag.ExifImageWidth)) or 0, number(details.get(tag.ExifImageHeight)) or 0
    )
    unit_mm = _MM_PER_UNIT.get(details.get(tag.FocalPlaneResolutionUnit, 2), 25.4)
    # The 35 mm equivalent goes by the diagonal of the whole sensor, of which 16:9 is a crop.
    side_mm = 36.0 if abs(max(image.size) / min(image.size) - 1.5) < 0.05 else 34.6
    guesses = [
        (focal_mm or 0) * (density or 0) / unit_mm / (tagged_px or max(image.size)),
        (number(details.get(tag.FocalLengthIn35mmFilm)) or 0) / side_mm,
    ]
    return next((guess for guess in guesses if 0.3 < guess < 8), _USUAL_FOCAL)


def _sharpness(rgb: np.ndarray) -> float:
    """Fine detail as a share of coarser detail, in the direction that has least: motion blurs only one."""
    grey = cv2.cvtColor(at_most(rgb, 1000), cv2.COLOR_RGB2GRAY)
    if min(grey.shape) < 8:
        return 0.0
    steps = [
        [cv2.norm(view[k:], view[:-k], cv2.NORM_L1) for k in (1, 4)]
        for view in (grey, np.ascontiguousarray(grey.T))
    ]
    return min(fine / (coarse + 1) for fine, coarse in steps)
