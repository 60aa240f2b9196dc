"""Small labelled sets from the simulator."""

import json

from PIL import Image

from geocotton.simulate import FieldSpec, Focus, simulate_field
from geocotton.training.samples import from_field


def simulated_fields(count):
    focus = Focus(1, 1, 1.5, "leaf_reddening", 1, 1)
    return [
        from_field(simulate_field(FieldSpec(3.2, 3.2, "squaring", (focus,), seed=seed)))
        for seed in range(count)
    ]


def write_yolo(folder, splits):
    names = sorted({name for samples in splits.values() for sample in samples for name in sample.names})
    for split, samples in splits.items():
        for kind in ("images", "labels"):
            (folder / split / kind).mkdir(parents=True)
        for index, sample in enumerate(samples):
            Image.fromarray(sample.image).save(folder / split / f"images/{index}.png")
            shares = sample.boxes / (sample.image.shape[1::-1] * 2)
            lines = [
                f"{names.index(n)} {(a + c) / 2} {(b + d) / 2} {c - a} {d - b}"
                for n, (a, b, c, d) in zip(sample.names, shares, strict=True)
            ]
            (folder / split / f"labels/{index}.txt").write_text("\n".join(lines))
    (folder / "data.yaml").write_text(
        "".join(f"{split}: ../{split}/images\n" for split in splits) + f"names: {json.dumps(names)}"
    )
    return folder
