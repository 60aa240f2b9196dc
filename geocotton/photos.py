"""Finding and decoding photos, one way for mosaics, training and inference."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from geocotton.errors import GeocottonError

PHOTO_SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp"}


def find_photos(folder: Path) -> list[Path]:
    """Every photo below ``folder``, in a fixed order, without hidden files and thumbnails."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in PHOTO_SUFFIXES
        and path.is_file()
        and not any(
            part.startswith(".") or part in {"THM", "__MACOSX"}
            for part in path.relative_to(folder).parts
        )
    )


def load_rgb(path: Path) -> np.ndarray:
    """RGB uint8 ``[H, W, 3]``, turned upright as its EXIF orientation says."""
    try:
        with Image.open(path) as image:
            return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
    except (OSError, Image.DecompressionBombError) as error:
        raise GeocottonError(f"{path} cannot be read as a photo ({error}). Replace or remove it.") from error
