"""Inputs for the benchmarks, made once in the work folder."""

import shutil
from collections.abc import Callable
from pathlib import Path

import cv2
import geopandas as gpd
import numpy as np
import rasterio
import rasterio.shutil
import shapely
from affine import Affine
from PIL import Image
from rasterio.windows import Window

from geocotton.ground import WGS84, reproject
from geocotton.photos import find_photos, load_rgb
from geocotton.simulate import Field, FieldSpec, FlightSpec, fly, simulate_field
from geocotton.simulate.flight import gps_exif
from geocotton.simulate.layout import plant_field

CRS, WEST, NORTH = "EPSG:32614", 500_000, 3_720_000
PATCH_PX = 1024


def real_patches(data: Path) -> list[np.ndarray]:
    """Squares of real soybean, potato and seedlings, at 1 cm a pixel."""

    def tiled(images: list[np.ndarray], scale: float) -> np.ndarray:
        pieces = [
            cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) for image in images
        ]
        rows = [
            np.hstack([pieces[(5 * row + column) % len(pieces)] for column in range(5)]) for row in range(5)
        ]
        return np.vstack(rows)[:PATCH_PX, :PATCH_PX]

    with rasterio.open(data / "orthos/soybean_nodata255.tif") as raster:
        soybean = tiled([np.ascontiguousarray(raster.read().transpose(1, 2, 0))], raster.res[0] / 0.01)
    potato, seedlings = (
        [load_rgb(path) for path in find_photos(data / name / "val")]
        for name in ("aerial-potato", "aerial-seedlings")
    )
    return [soybean] * 7 + [tiled(potato, 0.3), tiled(seedlings[:4], 0.75), tiled(seedlings[4:8], 0.75)]


def real_mosaic(data: Path, path: Path, megapixels: int) -> Path:
    """RGBA in 512 px DEFLATE tiles, as ODM writes it.

    The corners outside an ellipse, 21%, are transparent.
    """
    if path.exists():
        return path
    patches, rng = real_patches(data), np.random.default_rng(megapixels)
    count = int(np.ceil(np.sqrt(megapixels * 1e6) / PATCH_PX))
    side = count * PATCH_PX
    profile = {
        "tiled": True,
        "blockxsize": 512,
        "blockysize": 512,
        "compress": "deflate",
        "zlevel": 1,
        "predictor": 2,
        "num_threads": "all_cpus",
        "bigtiff": "yes",
        "photometric": "rgb",
        "alpha": "yes",
    }
    with rasterio.open(
        path.with_suffix(".part"),
        "w",
        "GTiff",
        side,
        side,
        4,
        CRS,
        Affine(0.01, 0, WEST, 0, -0.01, NORTH),
        "uint8",
        **profile,
    ) as raster:
        for top, left in np.ndindex(count, count):
            patch = np.rot90(patches[rng.integers(len(patches))], rng.integers(4))
            y, x = (
                np.arange(PATCH_PX, dtype=np.float32) + start * PATCH_PX - side / 2 for start in (top, left)
            )
            alpha = (x**2 + y[:, None] ** 2 < side**2 / 4).astype(np.uint8) * 255
            raster.write(
                np.stack([*patch.transpose(2, 0, 1) & alpha, alpha]),
                window=Window(left * PATCH_PX, top * PATCH_PX, PATCH_PX, PATCH_PX),
            )
    return path.with_suffix(".part").rename(path)


def in_one_strip(mosaic: Path, path: Path) -> Path:
    """A copy of which no part can be read without decoding all that comes before it."""
    if not path.exists():
        with rasterio.open(mosaic) as raster, rasterio.Env(GDAL_CACHEMAX=4 << 30):
            rasterio.shutil.copy(raster, path, "GTiff", compress="lzw", blockysize=raster.height)
    return path


def repeated(mosaic: Path, path: Path, times: int) -> Path:
    """A VRT of ``times`` copies in two rows, each of which is decoded anew."""
    with rasterio.open(mosaic) as raster:
        side = raster.width
    size = f'xSize="{side}" ySize="{side}"'
    bands = "".join(
        f'<VRTRasterBand dataType="Byte" band="{band}"><ColorInterp>{role}</ColorInterp>'
        + "".join(
            f"<SimpleSource><SourceFilename>{mosaic}</SourceFilename><SourceBand>{band}</SourceBand>"
            f'<SrcRect xOff="0" yOff="0" {size}/><DstRect xOff="{i // 2 * side}" yOff="{i % 2 * side}" '
            f"{size}/></SimpleSource>"
            for i in range(times)
        )
        + "</VRTRasterBand>"
        for band, role in enumerate(("Red", "Green", "Blue", "Alpha"), 1)
    )
    placing = f"<SRS>{CRS}</SRS><GeoTransform>{WEST},0.01,0,{NORTH},0,-0.01</GeoTransform>"
    path.write_text(
        f'<VRTDataset rasterXSize="{side * times // 2}" '
        f'rasterYSize="{2 * side}">{placing}{bands}</VRTDataset>'
    )
    return path


def boundary(path: Path, side_m: float) -> Path:
    gpd.GeoSeries([shapely.box(WEST, NORTH - side_m, WEST + side_m, NORTH)], crs=CRS).to_file(path)
    return path


def flight(folder: Path, field: Callable[[], Field], spec: FlightSpec) -> Path:
    """A simulated flight. The field is made only if the photos are not there yet."""
    if not folder.exists():
        fly(field(), folder.with_suffix(".part"), spec)
        folder.with_suffix(".part").rename(folder)
    return folder


def simulated_field(side_m: float, gsd_m: float) -> Field:
    return simulate_field(FieldSpec(side_m, side_m, "squaring"), gsd_m, soil="loam")


def quilted_field(scene: Path, width_px: int, height_px: int, gsd_m: float) -> Field:
    """A field sewn from pieces of one real picture. Its rows all run one way, and its plants recur.

    Each piece is stretched and mirrored by chance, so that no two are the same.
    """
    texture, rng = load_rgb(scene), np.random.default_rng(0)
    side = int(0.6 * min(texture.shape[:2]))
    image = np.empty((height_px + side, width_px + side, 3), np.uint8)
    for top, left in np.ndindex(height_px // side + 1, width_px // side + 1):
        size = (side * rng.uniform(0.8, 1.25, 2)).astype(int)
        y, x = rng.integers(texture.shape[:2] - size)
        piece = cv2.resize(
            texture[y : y + size[0], x : x + size[1]], (side, side), None, 0, 0, cv2.INTER_CUBIC
        )
        image[top * side :, left * side :][:side, :side] = piece[
            :: rng.choice([-1, 1]), :: rng.choice([-1, 1])
        ]
    spec = FieldSpec(width_px * gsd_m, height_px * gsd_m)
    return Field(spec, image[:height_px, :width_px].copy(), gsd_m, plant_field(FieldSpec(1, 1), rng))


def enlarged_flight(source: Path, folder: Path, megapixels: int, count: int) -> Path:
    """The first photos of a real flight, enlarged, with sensor noise so that they weigh what a card's do."""
    if folder.exists():
        return folder
    draft = folder.with_suffix(".part")
    draft.mkdir(exist_ok=True)
    for path in find_photos(source)[:count]:
        with Image.open(path) as photo:
            scale = np.sqrt(megapixels * 1e6 / (photo.width * photo.height))
            image = cv2.resize(np.asarray(photo), None, None, scale, scale, cv2.INTER_CUBIC)
            noise = cv2.randn(np.empty(image.shape[:2], np.int8), 0, 3)
            Image.fromarray(cv2.add(image, cv2.merge([noise] * 3), dtype=cv2.CV_8U)).save(
                draft / path.name, quality=92, exif=photo.info["exif"], xmp=photo.info.get("xmp")
            )
    return draft.rename(folder)


def close_ups(data: Path, folder: Path, count: int) -> Path:
    """Real leaves enlarged to 12 MP, with sensor noise so that they weigh what a phone's files do."""
    if folder.exists():
        return folder
    folder.mkdir()
    rng, leaves = np.random.default_rng(0), find_photos(data / "leaves/val")
    noise = rng.normal(0, 3, (3000, 4000, 3)).astype(np.int8)
    for index, leaf in enumerate(leaves[:: len(leaves) // 20][: min(count, 20)]):
        image = cv2.add(cv2.resize(load_rgb(leaf), (4000, 3000)), noise, dtype=cv2.CV_8U)
        place = reproject(np.array([WEST, NORTH]) + rng.uniform(20, 60, 2) * (1, -1), CRS, WGS84)
        Image.fromarray(image).save(folder / f"{index}.jpg", quality=92, exif=gps_exif(*place))
    for index in range(20, count):
        shutil.copy(folder / f"{index % 20}.jpg", folder / f"{index}.jpg")
        with (folder / f"{index}.jpg").open("ab") as copy:
            copy.write(str(index).encode())  # so that it counts as another photo
    return folder
