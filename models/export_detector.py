"""Finish a bundled detector: python models/export_detector.py NAME DATA OUT, after train_detector.py."""

import logging
import sys
from pathlib import Path

import numpy as np
import sources

from geocotton.conditions import HEALTHY
from geocotton.inference.detector import diagnose, plant_scores
from geocotton.networks.cottonet import load_weights, save_weights
from geocotton.training.detector_export import Candidate, export_detector
from geocotton.training.detector_job import best_confidence

CAVEAT = (
    "This model has not been validated on real cotton from the air: it learnt from simulated cotton and "
    "other real crops."
)


def false_alarm_rate(model: Candidate, samples: list) -> float:
    scores = np.vstack([own for _, own in model.predict(samples)])
    return float(
        (
            diagnose(scores[plant_scores(scores, model.info) >= model.info.confidence], model.info)[0]
            != HEALTHY
        ).mean()
    )


def main(name: str, data: Path, out: Path) -> None:
    network, info = load_weights(out / f"{name}.safetensors")
    simulated, potato = sources.simulated(data, "train", 30), sources.potato(data, "train")
    confidence = best_confidence(Candidate.of_network(network, info), potato[::6])
    info = info.model_copy(update={"confidence": confidence, "coarsest_cm": 2.0, "caveat": CAVEAT})
    model = Candidate.of_network(network, info)
    clean = {
        "simulated": sources.simulated(data, "val", 30, diseased=False),
        "real": sources.clean_ground(data, "val"),
    }
    rates = {kind: false_alarm_rate(model, samples) for kind, samples in clean.items()}
    print(f"confidence {confidence}, false alarms {rates}")
    # Fields that it has never seen deserve some doubt, however low the measured rates are.
    info = info.model_copy(update={"false_alarm_rate": round(max(*rates.values(), 0.05), 3)})
    calibration = simulated + potato[::20] + sources.clean_ground(data, "train")[::2]
    print(
        export_detector(
            network, info, calibration, sources.simulated(data, "val", 60), out / "bundle", ("fp32", "int8")
        )
    )
    if name == "cottonet-n":
        save_weights(out / "bundle" / f"{name}.safetensors", network, info, half=True)


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
