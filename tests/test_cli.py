import os
import subprocess
import sys
from pathlib import Path

import pytest

from geocotton import GeocottonError
from geocotton.settings import RunSettings, SpraySettings, resolve

# Ends the process at the first look-up or connection, before anything is sent.
NO_NETWORK = """
import os, sys
def guard(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto", "os.fork"):
        print(event, arguments, file=sys.stderr)
        os._exit(99)
sys.addaudithook(guard)
"""


def guarded(code, home):
    """Runs as on a user's laptop: outside CI, where OpenVINO would report usage, and with an empty home."""
    home.mkdir()
    environment = {
        key: value for key, value in os.environ.items() if key not in ("CI", "TF_BUILD", "JENKINS_URL")
    }
    return subprocess.run(
        [sys.executable, "-c", NO_NETWORK + code],
        capture_output=True,
        text=True,
        env=environment | {"HOME": str(home), "USERPROFILE": str(home)},
    )


def test_the_demo_recovers_its_foci_offline_and_without_torch(tmp_path):
    code = f"""
import geocotton
score = geocotton.demo({str(tmp_path / "demo")!r})
assert all(planted == found for planted, found in score.foci) and not score.false_hotspots, score
assert not {{"torch", "openvino_telemetry", "openvino.tools.ovc"}} & set(sys.modules)
"""
    done = guarded(code, tmp_path / "home")
    assert done.returncode == 0, done.stderr
    assert not (tmp_path / "home/intel").exists()


def test_training_stays_offline(tmp_path):
    code = f"""
sys.path.insert(0, {str(Path(__file__).parent)!r})
import geocotton, pathlib
from label_sets import simulated_fields, write_yolo
fields = simulated_fields(3)
data = write_yolo(pathlib.Path({str(tmp_path / "set")!r}), {{"train": fields[:2], "val": fields[2:]}})
assert "int8" in geocotton.train_detector(data, {str(tmp_path / "model")!r}, epochs=1, batch=2)["exports"]
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1" and "openvino_telemetry" not in sys.modules
"""
    done = guarded(code, tmp_path / "home")
    assert done.returncode == 0, done.stderr
    assert not (tmp_path / "home/intel").exists()


def test_help_loads_no_heavy_library():
    code = (
        "import sys, geocotton.cli; print(sorted({'numpy', 'pandas', 'dask', 'rasterio'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "nowhere.tif", "-o", "out"], "nowhere.tif is not a file"),
        (["run", "x.tif", "-o", "out", "--cell-size", "0"], "--cell-size cannot be '0'"),
        (["verify", "nowhere"], "holds no geocotton result"),
        (["spray", "nowhere", "--rate", "100"], "--condition is needed"),
        (["train", "detector"], "Missing argument"),
    ],
)
def test_a_mistake_gives_one_message_and_status_2(arguments, message, cli, tmp_path):
    done = cli(*arguments, cwd=tmp_path)
    assert (done.returncode, message in done.stderr, "Traceback" in done.stderr) == (2, True, False)
    assert not list(tmp_path.iterdir())


def test_flags_override_the_file_and_paths_are_relative_to_it(mosaic, model, cli, tmp_path):
    (tmp_path / "farm").mkdir()
    (tmp_path / "farm/m.onnx").write_bytes(model.read_bytes())
    (tmp_path / "farm/s.toml").write_bytes(
        '\ufeffmodel = "m.onnx"\r\ncell-size = 1\r\nunits = "us"\r\nrate = 100\r\n'.encode()
    )
    done = cli("run", mosaic, "-o", "поле 1", "--config", "farm/s.toml", "--cell-size", 4, cwd=tmp_path)
    assert "344 ft² affected in 2 hotspots" in done.stdout, done.stderr
    assert "Surveying: 100%" in done.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("celsize = 2", "Did you mean `cell_size`"),
        ("cell_size = 'big'", r"s\.toml: `cell_size` cannot be 'big'"),
        ('boundary = "C:\\farm\\north.shp"', "single"),
    ],
)
def test_bad_settings_files(text, message, tmp_path):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(GeocottonError, match=message):
        resolve(RunSettings, tmp_path / "s.toml")


def test_exclusions_in_a_settings_file_are_relative_to_it(tmp_path):
    (tmp_path / "s.toml").write_text("exclude = ['creek.shp=7.5']")
    assert resolve(SpraySettings, tmp_path / "s.toml", condition="aphids", rate=1).exclude == [
        tmp_path / "creek.shp=7.5"
    ]


def test_lists_and_single_values_are_both_taken(tmp_path):
    (tmp_path / "s.toml").write_text("exclude = 'creek.shp=7.5'\nhotspots = [3, 7]")
    settings = resolve(SpraySettings, tmp_path / "s.toml", condition="aphids", rate=1, field="North")
    assert (settings.exclude, settings.hotspots) == ([tmp_path / "creek.shp=7.5"], "3,7")
    assert settings.field == ["North"]
