"""Finish the trained detectors: python models/export_detector.py DATA OUT NAME, after train_detector.py.

It writes NAME and its fold models into OUT/bundle, and measures the limits that NAME's files state.
"""

import logging
import sys
from pathlib import Path

import numpy as np
import onnx
import pictures
import sources
import trials
from train_detector import recipes_of

from geocotton.inference.model_file import DetectorInfo
from geocotton.networks.cottonet import CottoNet, load_weights, save_weights
from geocotton.training.detector_export import Candidate, export_detector
from geocotton.training.onnx_export import with_metadata

SETTINGS = {
    "confidence": 0.3,
    "iou": 0.25,
    "guesses": True,
    "caveat": (
        "This model has not been validated on real cotton disease from the air: it learnt from real healthy "
        "cotton, painted symptoms and stressed potato."
    ),
}
"""The overlap is low so that the many stretches of a closed row are thinned to about one for each plant."""
HEALTHY_BIAS = 0.5
"""Added to the logit of `healthy`, as sick plants are far commoner in training than in fields."""
MOST_FALSE_ALARMS = 0.05
LEAST_MAP = 0.5
"""The simulated mAP@50 that the model must keep at a usable resolution."""


def finished(weights: Path) -> tuple[CottoNet, DetectorInfo]:
    network, info = load_weights(weights)
    for head in network.heads:
        head.bias.data[5 + info.healthy_index] += HEALTHY_BIAS  # after the box and the objectness
    return network, info.model_copy(update=SETTINGS)


def limits(data: Path, model: Candidate, unseen: dict[str, Candidate]) -> dict[str, float]:
    """The coarsest usable resolution, and the false-alarm rate that nine in ten unseen fields stay under."""
    coarsest, rates = 1.0, []
    for cm in (1, 1.5, 2, 3, 4):
        alarms = list(trials.false_alarms(data, unseen, cm).values())
        map50 = model.score(trials.simulated(data, 60, cm)).map50
        print(f"{cm} cm: mean false alarms {np.mean(alarms):.3f}, simulated mAP@50 {map50:.2f}")
        if rates and (np.mean(alarms) > MOST_FALSE_ALARMS or map50 < LEAST_MAP):
            break
        coarsest, rates = cm, rates + alarms
    return {"coarsest_cm": coarsest, "false_alarm_rate": round(float(np.quantile(rates, 0.9)), 3)}


def main(data: Path, out: Path, name: str) -> None:
    bundle, stock = out / "bundle", sources.gather(data)
    kinds = [pictures.collage, pictures.real_field, pictures.simulated] * 12
    validation = trials.simulated(data, 60)
    for own, recipe in recipes_of(name).items():
        network, info = finished(out / f"{own}.safetensors")
        rng = np.random.default_rng(0)
        calibration = [kind(pictures.Studio(stock, rng.choice(recipe.folds), rng)) for kind in kinds]
        calibration += stock.potato[::30]
        forms = ("int8", "fp32") if own == "cottonet-n" else ("int8",)
        print(own, export_detector(network, info, calibration, validation, bundle, forms))

    model = trials.load(bundle / f"{name}.int8.onnx")
    info = DetectorInfo(**model.info.model_dump() | limits(data, model, trials.unseen_by(name, bundle)))
    print(info)
    for file in bundle.glob(f"{name}.*.onnx"):
        file.write_bytes(with_metadata(onnx.load(file), info.metadata()))
    save_weights(bundle / f"{name}.safetensors", finished(out / f"{name}.safetensors")[0], info, half=True)


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
