"""What a flight photo says about itself, in EXIF and XMP."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image

from geocotton.mosaic.reduced import Reduced
from geocotton.mosaic.xmp import Xmp
from geocotton.photos import at_most, gps_position, number, open_photo

PLAIN_GPS_M = 2.5
_USUAL_FOCAL = 0.7
_MM_PER_UNIT = {2: 25.4, 3: 10.0, 4: 1.0}
_LEAST_CHROMA = 4
"""Between a pixel's channels. JPEG leaves less than this in a grey picture."""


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
    thermal: bool
    band: str
    """The camera's name for the one band that the file holds, such as NIR. Empty for other photos."""
    capture: str
    """A tag shared by the files that a multispectral camera wrote at one moment. May be empty."""
    of_panel: bool
    """Marked as a picture of the calibration panel."""
    from_dji: bool
    sharpness: float
    taken: str

    @property
    def long_px(self) -> int:
        return max(self.width, self.height)

    @property
    def is_rgb(self) -> bool:
        return self.colour and not self.thermal


def read_photo(path: Path, picture: Reduced) -> Photo:
    with open_photo(path) as image:
        exif, position, xmp = image.getexif(), gps_position(image), Xmp(image)
        details = exif.get_ifd(ExifTags.IFD.Exif)
        orientation = exif.get(ExifTags.Base.Orientation, 1)
        width, height = image.size[::-1] if orientation in (5, 6, 7, 8) else image.size
        focal, one_channel = _focal(image, details), len(image.getbands()) == 1

    band = xmp.text("Camera:BandName", "drone-dji:BandName").replace(" ", "")
    error = max(
        xmp.number("drone-dji:RtkStdLon", "Camera:GPSXYAccuracy") or 0, xmp.number("drone-dji:RtkStdLat") or 0
    )
    return Photo(
        path=path,
        width=width,
        height=height,
        camera=f"{exif.get(ExifTags.Base.Model, '')}".strip("\0 ") + f" {focal:.2f}",
        focal=focal,
        longitude=position[0] if position else None,
        latitude=position[1] if position else None,
        gps_error_m=max(2 * error, 0.03) if error else PLAIN_GPS_M,  # receivers flatter themselves
        height_m=xmp.number(
            "drone-dji:RelativeAltitude",
            "drone:RelativeAltitude",
            "sensefly:Height",
            "Camera:AboveGroundAltitude",
        ),
        yaw_deg=xmp.yaw_deg if orientation in (0, 1) else None,
        tilt_deg=xmp.tilt_deg,
        colour=bool(picture.chroma >= _LEAST_CHROMA),
        thermal=band == "LWIR"
        or xmp.text("drone-dji:ImageSource") == "InfraredCamera"
        or path.stem.upper().endswith("_T"),
        band=band if one_channel else "",
        capture=xmp.text(
            "drone-dji:CaptureUUID", "MicaSense:CaptureId", "Camera:CaptureUUID", "Camera:ImageUniqueID"
        ),
        of_panel=bool(xmp.number("Camera:CalibrationPicture")),
        from_dji=xmp.from_dji,
        sharpness=_sharpness(at_most(picture.grey, 1000)),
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


def _sharpness(grey: np.ndarray) -> float:
    """Fine detail as a share of coarser detail, in the direction that has least: motion blurs only one."""
    if min(grey.shape) < 8:
        return 0.0
    steps = [
        [cv2.norm(view[k:], view[:-k], cv2.NORM_L1) for k in (1, 4)]
        for view in (grey, np.ascontiguousarray(grey.T))
    ]
    return min(fine / (coarse + 1) for fine, coarse in steps)
