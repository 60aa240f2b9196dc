"""The figures on the cards: python models/score.py DATA MODEL..., each a bundled name or a file."""

import sys
from pathlib import Path

import cv2
import numpy as np
import sources

from geocotton.conditions import HEALTHY, STRESS, UNCERTAIN
from geocotton.inference.classifier import classify_pictures, prepare, read_classifier
from geocotton.inference.detector import diagnose, plant_scores
from geocotton.inference.model_file import read_detector
from geocotton.photos import find_photos, load_rgb
from geocotton.training.classifier_export import score_classifier
from geocotton.training.detector_export import Candidate
from geocotton.training.leaf_data import read_leaves
from geocotton.training.metrics import score_detector


def detector(name: str, data: Path) -> None:
    model, potato = Candidate.of_file(read_detector(name)), sources.potato(data, "val")
    predictions = model.predict(potato)
    real, scores = score_detector(potato, predictions, model.info), np.vstack([own for _, own in predictions])
    called = diagnose(scores[plant_scores(scores, model.info) >= model.info.confidence], model.info)[0]
    print(
        f"real potato: flagged {real.sick_flagged:.3f}, left alone {real.healthy_left_alone:.3f}, mAP@50 "
        f"{real.map50:.3f}"
    )
    print(f"  of those flagged, called stress: {(called[called != HEALTHY] == STRESS).mean():.2f}")
    for gsd_m in (0.005, 0.01, 0.02, 0.03):
        own = model.score(sources.simulated(data, "val", 120 if gsd_m == 0.01 else 60, gsd_m))
        by_class = ", ".join(f"{key} {value:.2f}" for key, value in own.ap50.items())
        print(
            f"simulated at {100 * gsd_m:g} cm: mAP@50 {own.map50:.3f}, early {own.early_detection:.2f}, "
            f"left alone {own.healthy_left_alone:.3f}; {by_class}"
        )


def classifier(name: str, data: Path) -> None:
    model, leaves = read_classifier(name), read_leaves(data / "leaves")

    def answers(images: list[np.ndarray], file: object = model) -> list:
        return classify_pictures(file, [prepare(image, model.info.input_px) for image in images])

    if "without-karim" in name:
        unseen = [
            leaf
            for leaf in leaves
            if leaf.source == "karim" and leaf.label in (HEALTHY, "bacterial_blight", "fusarium_wilt")
        ]
        return print(score_classifier(unseen, answers([leaf.image for leaf in unseen]), model.info))
    held = [leaf for leaf in leaves if leaf.split in ("val", "other")]
    never = type(model)(model.model, model.info.model_copy(update={"exit_thresholds": (2, 2)}))
    for label, file in (("with exits", model), ("without exits", never)):
        scores = vars(score_classifier(held, answers([leaf.image for leaf in held], file), model.info))
        print(label, {key: value for key, value in scores.items() if key != "confusion"})
    others = {
        "not leaves": [
            load_rgb(path, 500)
            for folder in ("phone", "flights/seneca", "aerial-seedlings/val")
            for path in find_photos(data / folder)
        ],
        "blurred": [cv2.GaussianBlur(leaf.image, (0, 0), 10) for leaf in held[::8]],
    }
    for label, images in others.items():
        print(
            f"abstains on {len(images)} {label}: "
            f"{np.mean([answer.condition == UNCERTAIN for answer in answers(images)]):.2f}"
        )


if __name__ == "__main__":
    for model_name in sys.argv[2:]:
        print(f"# {model_name}")
        (detector if "cottonet" in model_name else classifier)(model_name, Path(sys.argv[1]))
