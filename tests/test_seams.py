import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from geocotton.inference.detector import Boxes
from geocotton.survey.seams import merge_seams
from geocotton.survey.windows import Tiling, plan_blocks


def seen_by_windows(truth, tiling):
    """What a perfect detector reports: each window's part of each box."""
    parts = []
    for window, frame in zip(tiling.all_windows(), tiling.bounds(tiling.all_windows()), strict=True):
        near = truth[(truth[:, :2] < frame[2:]).all(1) & (truth[:, 2:] > frame[:2]).all(1)]
        boxes = (near - frame[[0, 1, 0, 1]]).clip(0, tiling.tile_px)
        parts.append(Boxes(boxes, np.ones((len(boxes), 1)), np.tile(window, (len(boxes), 1))))
    return Boxes.joined(parts, 1)


def in_order(boxes):
    return boxes[np.lexsort(boxes.T)].tolist()


@given(st.integers(0, 10_000), st.integers(10, 300), st.integers(0, 40))
def test_touching_boxes_of_any_size_come_back_exactly(seed, largest, overlap):
    rng = np.random.default_rng(seed)
    xs, ys = (np.cumsum([0, *rng.integers(6, largest, 14)]) for _ in "xy")
    truth = np.array([(xs[i], ys[j], xs[i + 1], ys[j + 1]) for i in range(14) for j in range(14)], float)
    tiling = Tiling.covering(xs[-1], ys[-1], 128, overlap)
    assert in_order(merge_seams(seen_by_windows(truth, tiling), tiling)[0]) == in_order(truth)


def test_a_hundred_thousand_boxes():
    corner = np.indices((330, 330)).reshape(2, -1).T * 21.0
    truth, tiling = np.hstack([corner, corner + 18]), Tiling.covering(6930, 6930, 512, 10)
    assert in_order(merge_seams(seen_by_windows(truth, tiling), tiling)[0]) == in_order(truth)


def test_a_false_box_on_a_window_edge_is_dropped():
    tiling = Tiling.covering(400, 200, 256, 25)
    found = Boxes(np.array([[240.0, 50, 256, 80]]), np.ones((1, 1)), np.array([[0, 0]]))
    assert len(merge_seams(found, tiling)[0]) == 0


@given(st.integers(1, 1500), st.integers(1, 1500), st.integers(0, 75), st.integers(1, 5), st.integers(1, 5))
def test_blocks_own_every_pixel_once(width, height, overlap, across, down):
    tiling = Tiling.covering(width, height, 128, overlap, multiple=4)
    owned = np.zeros((height, width), int)
    for block in plan_blocks(tiling, tiling.all_windows(), across, down):
        owned[block.top : block.top + block.own_height, block.left : block.left + block.own_width] += 1
        assert (tiling.bounds(block.windows)[:, 2:].max(0) >= (block.right, block.bottom)).all()
    assert (owned == 1).all()
