"""CSV files of positions and observations, as scouts and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

import geopandas as gpd

from geocotton.conditions import canonical
from geocotton.errors import GeocottonError
from geocotton.ground import WGS84

MAX_CSV_BYTES = 50 * 10**6
_HEADINGS = {
    "latitude": ("latitude", "lat", "gpslatitude"),
    "longitude": ("longitude", "lon", "long", "lng", "gpslongitude"),
    "file": ("file", "filename", "file_name", "photo", "image", "sourcefile"),
    "observed": ("observed", "condition", "observation"),
    "error_m": ("error_m", "accuracy", "accuracy_m"),
    "count": ("count",),
    "note": ("note", "notes", "comment"),
}
_NUMBER = r"\d+(?:\.\d+)?"
_DEGREES = re.compile(
    rf"([NSEW]?)\s*([-+]?{_NUMBER})\s*°?\s*"
    rf"(?:(?<=[°\s])({_NUMBER})\s*['\u2032\u2019]\s*(?:({_NUMBER})\s*[\"\u2033\u201d])?)?\s*([NSEW]?)"
)


def _rows(path: Path, needed: Sequence[str]) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row below the heading, by our column names, with words that say where it is."""
    try:
        if path.stat().st_size > MAX_CSV_BYTES:
            raise GeocottonError(f"{path} is over the limit of 50 MB. Keep only this field's rows.")
        text = path.read_text("utf-8-sig")
    except OSError as error:
        raise GeocottonError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise GeocottonError(f"{path} is not UTF-8 text. Save it as “CSV UTF-8”.") from error
    ours = {heading: name for name, headings in _HEADINGS.items() for heading in headings}
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            headings = (
                [ours.get(canonical(re.sub(r"\(.*\)", "", cell)), "") for cell in row] for row in reader
            )
            columns = next((row for row in headings if set(needed) <= set(row)), None)
            if columns is None:
                continue
            if twice := [name for name in needed if columns.count(name) > 1]:
                raise GeocottonError(f"{path} has two columns for {twice[0]}. Remove one.")
            for row in reader:
                cells = [cell.strip() for cell in row]
                where = f"{path}, line {reader.line_num}"
                if any(cells[len(columns) :]):
                    raise GeocottonError(
                        f"{where} has more cells than the heading. Put quotes round text or numbers "
                        f"that hold `{delimiter}`."
                    )
                if any(cells):
                    yield where, dict.fromkeys(_HEADINGS, "") | dict(zip(columns, cells, strict=False))
        except csv.Error as error:
            raise GeocottonError(
                f"{path}, line {reader.line_num}: {error}. Save it as “CSV UTF-8”."
            ) from error
        return
    raise GeocottonError(f"{path} needs a heading row with the columns {', '.join(needed)}.")


def _plain(text: str) -> str:
    return text.replace(",", ".").replace("\N{MINUS SIGN}", "-").lstrip("'")


def _position(where: str, row: dict[str, str]) -> tuple[float, float]:
    """Longitude and latitude, from decimal degrees or degrees, minutes and seconds."""
    values = []
    for name, limit, letters in (("longitude", 180, "EW"), ("latitude", 90, "NS")):
        match = _DEGREES.fullmatch(_plain(row[name]).upper())
        before, degrees, minutes, seconds, after = match.groups("0") if match else ("", "nan", "0", "0", "")
        size = abs(float(degrees)) + float(minutes) / 60 + float(seconds) / 3600
        if not size <= limit or before + after not in ("", *letters):
            raise GeocottonError(
                f"{where}: {row[name]!r} is not a {name}. Write decimal degrees, such as -33.58421."
            )
        values.append(-size if degrees.startswith("-") or before + after == letters[1] else size)
    return values[0], values[1]


def _number(where: str, row: dict[str, str], name: str) -> float | None:
    text = _plain(row[name]).removesuffix("m").strip()
    if text.casefold() in ("", "-", "na", "n/a", "#n/a", "null"):
        return None
    # 1,200 and 1.200 are each a thousand in some countries and one in others.
    if not re.fullmatch(r"\d+(\.\d+)?", text) or (name == "count" and re.search(r"\.\d{3}$", text)):
        raise GeocottonError(
            f"{where}: {name} {row[name]!r} is not a plain number. Write it like 1200 or 2.5."
        )
    return float(text)


def read_positions(path: Path) -> dict[str, tuple[float, float, float | None]]:
    """Longitude, latitude and error in metres, by file name in lower case with forward slashes."""
    positions: dict[str, tuple[float, float, float | None]] = {}
    for where, row in _rows(path, ("file", "latitude", "longitude")):
        if row["latitude"] or row["longitude"]:
            name = str(PurePosixPath(row["file"].replace("\\", "/").casefold()))
            place = (*_position(where, row), _number(where, row, "error_m"))
            if positions.setdefault(name, place) != place:
                raise GeocottonError(f"{where} gives {row['file']} a second position. Keep one.")
    return positions


def read_observations(path: Path) -> gpd.GeoDataFrame:
    """A scout's rows in WGS 84. Rows with nothing under ``observed`` were not visited."""
    rows = [
        (where, row) for where, row in _rows(path, ("latitude", "longitude", "observed")) if row["observed"]
    ]
    places = [_position(where, row) for where, row in rows]
    columns = {
        "observed": [canonical(row["observed"]) for _, row in rows],
        "count": [_number(where, row, "count") for where, row in rows],
        "note": [row["note"] for _, row in rows],
    }
    return gpd.GeoDataFrame(
        columns, geometry=gpd.points_from_xy([p[0] for p in places], [p[1] for p in places]), crs=WGS84
    )
