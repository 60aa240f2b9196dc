"""How to fly a field with a given camera."""

import math
from dataclasses import dataclass

from geocotton.errors import GeocottonError, did_you_mean


@dataclass(frozen=True)
class Camera:
    width_px: int
    height_px: int
    sensor_width_mm: float
    focal_mm: float
    interval_s: float
    """The shortest time between JPEGs."""
    battery_min: float
    """Of mapping, with a reserve."""


CAMERAS = {
    "phantom-4": Camera(4000, 3000, 6.17, 3.61, 2, 20),
    "phantom-4-pro": Camera(5472, 3648, 13.2, 8.8, 2, 22),
    "phantom-4-rtk": Camera(5472, 3648, 13.2, 8.8, 2.5, 22),
    "mavic-2-pro": Camera(5472, 3648, 13.2, 10.26, 2, 22),
    "mavic-3": Camera(5280, 3956, 17.3, 12.29, 2, 32),
    "mavic-3e": Camera(5280, 3956, 17.3, 12.29, 0.7, 32),
    "mavic-3m": Camera(5280, 3956, 17.3, 12.29, 0.7, 30),
    "air-2s": Camera(5472, 3648, 13.2, 8.4, 2, 22),
    "mini-2": Camera(4000, 3000, 6.17, 4.49, 2, 22),
    "mini-3-pro": Camera(4032, 3024, 9.7, 6.72, 2, 24),
    "mini-4-pro": Camera(4032, 3024, 9.7, 6.72, 2, 24),
    "zenmuse-p1": Camera(8192, 5460, 35.9, 35, 0.7, 32),
}
_SHUTTER_S = 1 / 1000
_TOP_SPEED_M_S, _TURN_S = 12, 5
_JPEG_BYTES_PER_PX, _MOSAIC_BYTES_PER_PX = 0.45, 3.5


@dataclass(frozen=True)
class FlightPlan:
    """For a square field. Photos are taken with their long side across the track."""

    camera: str
    gsd_cm: float
    height_m: float
    front_overlap: float
    side_overlap: float
    line_spacing_m: float
    photo_spacing_m: float
    speed_m_s: float
    photos: int
    minutes: float
    batteries: int
    photos_gb: float
    mosaic_gb: float


def plan_flight(
    name: str, area_ha: float, gsd_cm: float, front_percent: float, side_percent: float
) -> FlightPlan:
    def plain(text: str) -> str:
        return (
            "".join(filter(str.isalnum, text.lower()))
            .removeprefix("dji")
            .replace("enterprise", "e")
            .replace("multispectral", "m")
        )

    key = next((key for key in CAMERAS if plain(key) == plain(name)), None)
    if key is None:
        raise GeocottonError(f"--camera {name} is not known.{did_you_mean(name.lower(), CAMERAS)}")
    camera, gsd_m, side_m = CAMERAS[key], gsd_cm / 100, math.sqrt(area_ha * 1e4)
    between_lines = camera.width_px * gsd_m * (1 - side_percent / 100)
    between_photos = camera.height_px * gsd_m * (1 - front_percent / 100)
    lines = math.ceil(side_m / between_lines) + 1
    photos = lines * (math.ceil(side_m / between_photos) + 1)
    # No faster than the camera can shoot, nor so fast that a picture smears by half a pixel.
    speed = min(between_photos / camera.interval_s, 0.5 * gsd_m / _SHUTTER_S, _TOP_SPEED_M_S)
    minutes = (((lines + 1) * side_m) / speed + lines * _TURN_S) / 60
    return FlightPlan(
        camera=key,
        gsd_cm=gsd_cm,
        height_m=gsd_m * camera.width_px * camera.focal_mm / camera.sensor_width_mm,
        front_overlap=front_percent,
        side_overlap=side_percent,
        line_spacing_m=between_lines,
        photo_spacing_m=between_photos,
        speed_m_s=speed,
        photos=photos,
        minutes=minutes,
        batteries=math.ceil(minutes / camera.battery_min),
        photos_gb=photos * camera.width_px * camera.height_px * _JPEG_BYTES_PER_PX / 1e9,
        mosaic_gb=area_ha * 1e4 / gsd_m**2 * _MOSAIC_BYTES_PER_PX / 1e9,
    )
