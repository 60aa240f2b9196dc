"""Speed and memory: python benchmarks/run.py DATA WORK [SECTION ...]. Run it on an idle Linux machine."""

import shutil
import sys
import time
from functools import partial
from pathlib import Path

import inputs
import kernels
import large_result
import patchy_field
import real_flights
from measure import Cost, api, cli, released
from peers import Peers

from geocotton.inference.model_file import BUNDLE
from geocotton.photos import find_photos
from geocotton.simulate import FlightSpec


def show(label: str, cost: Cost, against: Cost | None = None, steps: bool = False) -> Cost:
    ratio = f"{cost.seconds / against.seconds:.2f}x" if against else ""
    where = cost.output if steps else ""
    print(f"| {label} | {cost.seconds:.2f} s | {cost.peak_mb:.0f} MB | {ratio} | {where} |", flush=True)
    return cost


def fresh(work: Path) -> Path:
    shutil.rmtree(work / "out", ignore_errors=True)
    return work / "out"


def detection(data: Path, work: Path) -> None:
    """`detect` and `run` at 1x and 10x beside the peers, and `detect` at 100x."""
    peers = Peers(work)
    show("--help", min((cli("--help") for _ in range(3)), key=lambda cost: cost.seconds))
    for megapixels in (50, 500):
        mosaic = inputs.real_mosaic(data, work / f"{megapixels}.tif", megapixels)
        mosaic.read_bytes()  # so that every program finds the file in memory
        ours = show(f"detect, {megapixels} MP", cli("detect", mosaic, "-o", fresh(work)))
        show("run", cli("run", mosaic, "-o", fresh(work)), ours)
        for name in ("detect", "run"):
            show(f"{name}, API", api(f"{name}({str(mosaic)!r}, {str(fresh(work))!r})"), ours, steps=True)
        show("GeoDeep, YOLOv8n", peers.geodeep(mosaic, peers.yolo_onnx), ours)
    huge = inputs.repeated(mosaic, work / "5000.vrt", 10)
    show("detect, 5 GP", cli("detect", huge, "-o", fresh(work)), ours)


def wide_field(data: Path, work: Path) -> None:
    """`run` on 60 ha at 4 cm beside the release and decoding alone, and then `teach`."""
    mosaic = patchy_field.patchy_field(data, work / "60ha.tif")
    mosaic.read_bytes()
    decoding = show("decoding alone", patchy_field.decoding(mosaic))
    show("run, the release", cli("run", mosaic, "-o", fresh(work), code=released(work)), decoding)
    show("run, API", api(f"run({str(mosaic)!r}, {str(fresh(work))!r})"), decoding, steps=True)
    show("run", cli("run", mosaic, "-o", fresh(work)), decoding)
    patchy_field.add_examples(work / "out")
    again = shutil.copytree(work / "out", work / "out" / "again")
    show("teach", cli("teach", work / "out"))
    show("teach, API", api(f"teach({str(again)!r})"))


def one_strip(data: Path, work: Path) -> None:
    for megapixels in (50, 200):
        tiled = inputs.real_mosaic(data, work / f"{megapixels}.tif", megapixels)
        strip = inputs.in_one_strip(tiled, work / f"{megapixels}-strip.tif")
        usual = show(f"detect, {megapixels} MP in tiles", cli("detect", tiled, "-o", fresh(work)))
        show("in one LZW strip", cli("detect", strip, "-o", fresh(work)), usual)


def large_model(data: Path, work: Path) -> None:
    """`cottonet-s` against GeoDeep. WORK must hold cottonet-s.fp32.onnx, from the model's recipe."""
    mosaic, full = inputs.real_mosaic(data, work / "50.tif", 50), work / "cottonet-s.fp32.onnx"
    ours = show(
        "detect, cottonet-s, 50 MP", cli("detect", mosaic, "-o", fresh(work), "--model", "cottonet-s")
    )
    show("GeoDeep, the same network in float", Peers(work).geodeep(mosaic, full), ours)
    kernels.compare_precisions(BUNDLE / "cottonet-s.int8.onnx", full)


def workers(data: Path, work: Path) -> None:
    mosaic = inputs.real_mosaic(data, work / "500.tif", 500)
    two, one = (api(f"detect({str(mosaic)!r}, {str(fresh(work))!r}, workers={count})") for count in (2, 1))
    show("detect, 500 MP, one worker", one, show("detect, 500 MP, two workers", two, steps=True), steps=True)


def networks(data: Path, work: Path) -> None:
    kernels.detector_against_yolo(Peers(work).yolo_onnx, inputs.real_patches(data), work)
    kernels.classifier_against_mobilevit(data, work)


def stitching(data: Path, work: Path) -> None:
    """`mosaic` beside the release on large photos, and at 1x and 10x on small ones."""

    def quilt(scene: str, width_px: int, height_px: int) -> Path:
        field = partial(
            inputs.quilted_field, data / "scenes" / scene, width_px * 13 // 8, 2 * height_px, 0.01
        )
        spec = FlightSpec(width_px, height_px, 0.75, 0.65, gps_error_m=2)
        return inputs.flight(work / f"quilt{width_px}", field, spec)

    def mosaic(folder: Path, code: Path | None = None) -> Cost:
        return api(f"make_mosaic({str(folder)!r}, {str(fresh(work) / 'm.tif')!r})", code)

    large = {
        "real, 12 MP": inputs.enlarged_flight(data / "flights/seneca", work / "seneca12", 12, 30),
        "real, 12 MP, all": inputs.enlarged_flight(data / "flights/seneca", work / "seneca12-all", 12, 60),
        "real, 20 MP": inputs.enlarged_flight(data / "flights/brighton", work / "brighton20", 20, 18),
        "simulated, 12 MP": quilt("cotton_seedlings_grey_soil.jpg", 4000, 3000),
        "simulated, 20 MP": quilt("cotton_closed_sun.jpg", 5472, 3648),
    }
    for label, folder in large.items():
        ours = show(f"mosaic, {len(find_photos(folder))} photos, {label}", mosaic(folder), steps=True)
        show("the release", mosaic(folder, released(work)), ours, steps=True)
    for side_m in (33, 105):
        field, spec = (
            partial(inputs.simulated_field, side_m, 0.04),
            FlightSpec(200, 150, 0.6, 0.6, gps_error_m=1),
        )
        folder = inputs.flight(work / f"small{side_m}", field, spec)
        show(f"mosaic, {len(find_photos(folder))} small photos", mosaic(folder), steps=True)


def flights(data: Path, work: Path) -> None:
    real_flights.report(data, work)


def close_ups(data: Path, work: Path) -> None:
    from PIL import Image

    result = work / "verified"
    shutil.rmtree(result, ignore_errors=True)
    cli("run", inputs.real_mosaic(data, work / "50.tif", 50), "-o", result)
    for count in (20, 200):
        folder = inputs.close_ups(data, work / f"phone{count}", count)
        began = time.perf_counter()
        for path in find_photos(folder):
            Image.open(path).load()
        decoding = show(
            f"decoding {count} 12 MP photos, one thread", Cost(time.perf_counter() - began, 0, "")
        )
        show("classify", cli("classify", folder, "-o", work / "photos.csv"), decoding)
        show("classify, API", api(f"classify({str(folder)!r})"), decoding, steps=True)
        show("verify", cli("verify", result, folder), decoding)
        show("verify, API", api(f"verify({str(result)!r}, {str(folder)!r})"), decoding, steps=True)


def outputs(_: Path, work: Path) -> None:
    for hectares in (10, 100):
        folder = large_result.make(work / f"{hectares}ha", hectares)
        large_result.time_the_map(folder / "map.html")
        options = {"condition": "aphids", "rate": 100, "hotspots": "all"}
        flags = [f"--{name}={value}" for name, value in options.items()]
        for machine in ("--display=deere", "--format=isoxml", "--format=agras"):
            show(f"spray {machine}, {hectares} ha", cli("spray", folder, "-o", fresh(work), *flags, machine))
        show(
            "spray, API",
            api(f"spray({str(folder)!r}, {str(fresh(work))!r}, **{options})"),
        )


SECTIONS = (
    detection,
    wide_field,
    one_strip,
    large_model,
    workers,
    networks,
    stitching,
    flights,
    close_ups,
    outputs,
)

if __name__ == "__main__":
    data_folder, work_folder = (Path(argument).resolve() for argument in sys.argv[1:3])
    work_folder.mkdir(parents=True, exist_ok=True)
    for section in SECTIONS:
        if section.__name__ in (sys.argv[3:] or [section.__name__]):
            print(f"\n## {section.__name__}\n| job | time | peak memory | ratio | steps |\n{'|---' * 5}|")
            section(data_folder, work_folder)
