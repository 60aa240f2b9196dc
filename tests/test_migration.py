"""What each released format stored opens whole, in every command."""

import json
import shutil
from pathlib import Path

import pyogrio
import pytest
from scenes import add_rows, at

import geocotton
from geocotton.inference.classifier import ClassifierInfo
from geocotton.store.schema import LAYERS

MAPPED = "2027-01-01"
APHIDS_AND_REDDENING = [[1, "aphids", "confirmed"], [2, "leaf_reddening", "suspected"]]


@pytest.fixture
def old(tmp_path, mosaic):
    shutil.unpack_archive(Path(__file__).parent / "format_1/field.gpkg.zip", tmp_path / "old")
    shutil.copy(mosaic, tmp_path / "old/north.tif")
    return tmp_path / "old"


def assert_whole(result):
    counts = [len(getattr(result, name)) for name in ("observations", "overrides", "examples", "cells")]
    assert counts == [1, 1, 0, 120]
    assert min(len(result.labels), len(result.label_areas)) >= 1


def test_reading_changes_nothing(old, tmp_path):
    before = (old / "field.gpkg").read_bytes()
    result = geocotton.open_result(old)
    assert_whole(result)
    assert result.cells[["vigour", "ndvi", "ndre", "symptom"]].isna().all(axis=None)
    assert str(result.facts.flight) == f"mapped {MAPPED}, flight date not known"
    assert geocotton.spray(old, condition="aphids", rate=100, hotspots="1").sheets[0].total == pytest.approx(
        1
    )
    assert geocotton.report(old).stat().st_size
    assert geocotton.compare(old, old).changes["change"].tolist() == ["unchanged"] * 2
    assert (old / "field.gpkg").read_bytes() == before


@pytest.mark.parametrize("command", ["verify", "review", "run", "detect"])
def test_a_revision_upgrades_it(command, old, model, boundary):
    survey = {"source": old / "north.tif", "output": old, "model": model, "boundary": boundary}
    if command == "verify":
        assert geocotton.verify(old).scouting_points["stop"].notna().all()
        assert geocotton.spray(old, condition="aphids", rate=100).sheets[0].total == pytest.approx(1)
    elif command == "review":
        geocotton.review(old, squares=1, side=1, model=model)
    else:
        getattr(geocotton, command)(**survey)
    package = geocotton.open_result(old).package
    assert package.read_run()["format_version"] == 2
    for name in set(LAYERS) & package.tables():
        assert set(LAYERS[name].columns) <= set(pyogrio.read_info(package.path, name)["fields"])
    result = geocotton.run(**survey)
    assert_whole(result)
    assert result.hotspots[["number", "condition", "evidence"]].values.tolist() == APHIDS_AND_REDDENING
    assert result.observations["date"].tolist() == [MAPPED]


def test_its_evidence_is_history_to_a_later_flight(old, mosaic, model):
    result = geocotton.run(mosaic, old, model=model, date="2027-02-01")
    assert result.hotspots["evidence"].tolist() == ["suspected"] * 2
    assert result.reports["standing"].tolist() == ["too old"]


def test_a_correction_that_it_stored_beside_the_mistake_now_corrects(old):
    with geocotton.open_result(old).package.sql() as sql:
        sql.execute("ALTER TABLE observations ADD COLUMN Date DATE")
    add_rows(old, "observations", at(6, 6), observed=["healthy"])
    assert geocotton.verify(old).hotspots["evidence"][0] == "contradicted"


def test_its_files_are_known_without_a_list(folder, mosaic, model):
    geocotton.report(folder)
    (folder / "geocotton-files.json").unlink()
    (folder / "summary.csv").write_text("mine")
    geocotton.detect(mosaic, folder, model=model)
    left = {path.name for path in folder.rglob("*") if path.is_file() and ".geocotton" not in path.parts}
    assert left == {"field.gpkg", "field.previous.gpkg", "geocotton-files.json", "summary.csv"}


@pytest.mark.parametrize("command", ["open_result", "verify", "teach", "report"])
def test_format_2_keeps_all_that_the_user_gave(command, tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "format_2/field.gpkg.zip", tmp_path)
    getattr(geocotton, command)(tmp_path)
    result = geocotton.open_result(tmp_path)
    assert result.observations[["observed", "count", "date", "note", "Crew"]].values.tolist() == [
        ["aphids", 80, "2026-07-16", "By the pivot", "B"]
    ]
    assert result.ground_truth[["condition", "date"]].values.tolist() == [["leaf_reddening", "2026-07-16"]]
    assert [len(result.examples), len(result.overrides), len(result.label_areas)] == [4, 1, 1]
    assert (result.run["date"], result.run["declare"]) == ("2026-07-15", ["tobacco_streak"])
    assert result.hotspots[["number", "condition", "evidence"]].values.tolist() == [
        [1, "aphids", "confirmed"],
        [2, "bacterial_blight", "suspected"],
    ]
    assert result.cells["vigour"].notna().sum() == 120


def test_a_classifier_of_format_2_keeps_every_setting():
    stored = json.loads((Path(__file__).parent / "format_2/classifier.json").read_text())
    assert ClassifierInfo(**stored).model_dump(mode="json").items() >= stored.items()
