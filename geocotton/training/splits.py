"""Holding data back by whole groups, so that nothing leaks."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

SPLIT_NAMES = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
}


def held_back(groups: Sequence[str], labels: Sequence[Sequence[str]], share: float, seed: int) -> np.ndarray:
    """Which items to hold back: about ``share`` of each label, and never all of one."""
    content: dict[str, Counter] = {}
    for group, names_in_item in zip(groups, labels, strict=True):
        content.setdefault(group, Counter()).update(names_in_item)
    total, held, chosen = Counter(label for own in labels for label in own), Counter[str](), set()
    names = list(content)
    for index in np.random.default_rng(seed).permutation(len(names)):
        own = content[names[index]]
        wanted = (
            any(held[label] < share * total[label] for label in own)
            and held.total() < 1.25 * share * total.total()
        )
        if wanted and all(held[label] + count <= 0.6 * total[label] for label, count in own.items()):
            chosen.add(names[index])
            held += own
    return np.array([group in chosen for group in groups])
