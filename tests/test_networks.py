"""Each equation of the two papers, against a calculation that shares no code with it."""

import math

import cv2
import numpy as np
import pytest
import torch
from scipy import ndimage, special
from torchvision.ops import box_convert, complete_box_iou_loss

from geocotton.networks.cottonet import ARCHITECTURES, Architecture, CottoNet
from geocotton.networks.dafpn import ChannelAttention, Fusion, SpatialAttention
from geocotton.networks.esem import ESEM, Cues
from geocotton.training.classifier_fit import joint_loss
from geocotton.training.detector_loss import (
    assign,
    ciou_loss,
    detector_loss,
    focal_tversky_loss,
    kmeans_anchors,
    targets_of,
    twin_loss,
)
from geocotton.training.loop import Schedule
from geocotton.training.samples import Sample


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def same(tensor, array, tolerance=1e-5):
    np.testing.assert_allclose(tensor.numpy(), array, atol=tolerance)


def test_fusion_eq3():
    fusion, maps = Fusion(3), torch.rand(3, 1, 2, 4, 4)
    fusion.weights[:] = torch.tensor([2, -1, 0.5])
    same(fusion(*maps), (2 * maps[0] + 0.5 * maps[2]).numpy() / (2.5 + 1e-4))


def test_channel_attention_eq5_6():
    module, x = ChannelAttention(8), torch.randn(1, 8, 5, 6)
    w1, b1, w2, b2 = (p.numpy().squeeze() for p in module.parameters())
    f = x[0].numpy()
    gate = special.expit(w2 @ np.maximum(w1 @ (f.mean((1, 2)) + f.max((1, 2))) + b1, 0) + b2)
    same(module(x)[0], f * gate[:, None, None])


def test_spatial_attention_eq7_8():
    module, x = SpatialAttention(), torch.randn(1, 4, 9, 9)
    f, kernels = x[0].numpy(), module.conv.weight[0].numpy()
    summed = sum(
        ndimage.correlate(own, kernel, mode="constant")
        for own, kernel in zip((f.mean(0), f.max(0)), kernels, strict=True)
    )
    same(module(x)[0], f * special.expit(summed + module.conv.bias.item()))


def test_colour_eq9():
    rgb = torch.rand(1, 3, 16, 16)
    image = rgb[0].permute(1, 2, 0).numpy()
    cues = Cues().colour(rgb)[0].permute(1, 2, 0)
    same(cues[..., :2], cv2.cvtColor(image, cv2.COLOR_RGB2HSV)[..., 1:])
    same(cues[..., 2:] * 50, cv2.cvtColor(image, cv2.COLOR_RGB2LAB)[..., 1:], 0.6)


def test_edges_eq11_12():
    rgb = torch.rand(1, 3, 12, 12)
    for found, channel in zip(Cues().edges(rgb)[0], rgb[0].numpy(), strict=True):
        magnitude = np.hypot(*(ndimage.sobel(channel, axis, mode="constant") for axis in (0, 1)))
        same(found, cv2.GaussianBlur(magnitude, (3, 3), 0, borderType=cv2.BORDER_CONSTANT))


def test_local_binary_pattern_eq13():
    grey = torch.randint(4, (1, 1, 8, 8)) / 4
    f, steps = grey[0, 0].numpy(), [(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)]
    codes = [
        [sum(2**k for k, (a, b) in enumerate(steps) if f[i + a, j + b] >= f[i, j]) for j in range(1, 7)]
        for i in range(1, 7)
    ]
    same(Cues().texture(grey.expand(1, 3, 8, 8))[0, 0, 1:-1, 1:-1] * 255, codes, 1e-3)


def test_emphasis_eq10_14_15_16():
    module, features, rgb = ESEM(6, 8).eval(), torch.randn(1, 6, 4, 4), torch.rand(1, 3, 32, 32)
    module.weight_logit.fill_(math.log(3))
    colour, edges, texture = (own[0].numpy() for own in Cues()(rgb.view(1, 3, 4, 8, 4, 8).mean((3, 5))))

    def pointwise(layer, maps):
        return np.einsum("oi,ihw->ohw", layer.weight[:, :, 0, 0], maps) + layer.bias.numpy()[:, None, None]

    textures = [
        ndimage.correlate(texture[0], k[0].numpy(), mode="constant") + b.item()
        for k, b in zip(*module.texture.parameters(), strict=True)
    ]
    enhanced = np.maximum(
        pointwise(module.project, np.vstack([pointwise(module.colour, colour), edges, textures])), 0
    )
    same(module(features, rgb)[0], features[0].numpy() + 0.75 * enhanced, 1e-4)


def test_ciou_eq18():
    a, b = torch.rand(2, 50, 4) * 20 + 1
    same(
        ciou_loss(a, b),
        complete_box_iou_loss(*(box_convert(own, "cxcywh", "xyxy") for own in (a, b))).numpy(),
    )


@torch.enable_grad()
def test_ciou_keeps_a_gradient_for_a_box_that_has_all_but_vanished():
    thin = torch.tensor([[5.0, 5, 3, 1e-9]], requires_grad=True)
    ciou_loss(thin, torch.tensor([[5.0, 5, 4, 4]])).sum().backward()
    assert thin.grad.isfinite().all()


def test_overlapping_labels_count_for_less_than_a_plant_that_stands_alone():
    stretches = [[left, 0, left + 40, 40] for left in range(0, 64, 16)]
    sample = Sample(
        np.zeros((128, 128, 3), np.uint8),
        np.array([*stretches, [80, 80, 120, 120]], float),
        np.full(5, "healthy", object),
    )
    assert (targets_of([sample], ["healthy"], 1).weights ** -2).tolist() == pytest.approx([2, 3, 3, 2, 1])


def test_twins_are_pulled_together_only_where_there_is_a_plant():
    boxes, objectness = torch.full((2, 4, 2), 19.0), torch.tensor([[[20.0, -20]]] * 2)
    boxes[1, 2:, 1] = 39
    assert twin_loss((boxes, objectness, None)).item() == pytest.approx(0, abs=1e-6)
    boxes[1, 2:, 0] = 39
    assert twin_loss((boxes, objectness, None)).item() == pytest.approx(4 * np.log(2))


def test_focal_tversky_eq22():
    predicted, truth = (
        torch.tensor([[0.8, 0.2], [0.4, 0.6], [0.5, 0.5]]),
        torch.tensor([[1.0, 0], [1, 0], [0, 1]]),
    )
    first, second = (
        (1.2 + 1) / (1.2 + 0.7 * 0.8 + 0.3 * 0.5 + 1),
        (0.5 + 1) / (0.5 + 0.7 * 0.5 + 0.3 * 0.8 + 1),
    )
    assert focal_tversky_loss(predicted, truth, torch.ones(3)).item() == pytest.approx(
        (1 - first) ** (4 / 3) + (1 - second) ** (4 / 3)
    )


def one_plant(name, box=(10, 8, 50, 52)):
    """An untrained network's predictions for two pictures, and a label in the second."""
    empty = Sample(np.zeros((64, 64, 3)))
    labelled = Sample(empty.image, np.array([box], float), np.array([name], object))
    prediction = CottoNet(Architecture(), 3).predict(torch.rand(2, 3, 64, 64))
    return prediction, targets_of([empty, labelled], ("healthy", "a", "b"), 1)


def listed(part):
    return part.transpose(1, 2).flatten(0, 1)


def test_the_papers_total_eq20_23():
    prediction, targets = one_plant("a")
    boxes, objectness, logits = map(listed, prediction)
    chosen, answers = assign(boxes, objectness[:, 0], targets)
    cell = chosen[answers]
    p, wanted = special.expit(objectness[:, 0].numpy()), np.zeros(len(boxes))
    wanted[cell] = 1
    terms = detector_loss(prediction, targets, 0, paper=True)
    assert len(cell) > 0
    same(terms["objectness"], -(wanted * np.log(p) + (1 - wanted) * np.log(1 - p)).sum() / len(cell), 1e-4)
    same(terms["box"], 2 * ciou_loss(boxes[cell], targets.boxes.expand(len(cell), 4)).mean())
    same(
        terms["class"],
        2
        * focal_tversky_loss(
            logits[cell].softmax(1), targets.allowed.float().expand(len(cell), 3), torch.ones(len(cell))
        ),
    )


@pytest.mark.parametrize(
    ("box", "strides"),
    [((10, 8, 50, 52), {16, 32}), ((0, 50, 14, 64), {8, 16}), ((34, 34, 62, 62), {8, 16, 32})],
)
def test_a_plant_is_answered_for_from_within_its_box_on_levels_that_suit_it(box, strides):
    _, targets = one_plant("a", box)
    grid = CottoNet(Architecture(), 3).decoder.grid(64, 64)
    x, y, stride = grid[:3, targets.nearby[targets.eligible] - grid.shape[1]]
    assert ((box[0] < x) & (x < box[2]) & (box[1] < y) & (y < box[3])).all()
    assert set(stride.tolist()) == strides


def test_a_batch_with_no_plant_teaches_only_background():
    prediction, _ = one_plant("a")
    terms = detector_loss(
        prediction, targets_of([Sample(np.zeros((64, 64, 3)))] * 2, ("healthy", "a", "b"), 1), 0
    )
    assert terms["objectness"] > 0
    same(terms["box"] + terms["class"], 0)


def test_a_partial_label_accepts_any_disease_but_not_healthy():
    (boxes, objectness, logits), targets = one_plant("stress")
    costs = [
        detector_loss((boxes, objectness, torch.tensor(own)[:, None].expand_as(logits)), targets, 0)["class"]
        for own in ([4.0, 0, 0], [0.0, 4, 0], [0.0, 0, 4], [0.0, 4, 4])
    ]
    assert costs[0] > costs[1] == pytest.approx(costs[2])
    assert costs[3] < costs[1]


def test_anchors_eq24():
    true = np.array([[10, 12], [40, 20], [80, 90]])
    sizes = true.repeat(200, 0) * np.random.default_rng(0).normal(1, 0.05, (600, 2))
    assert kmeans_anchors(sizes, 3) == pytest.approx(true, rel=0.02)


def test_the_schedule_warms_up_then_follows_a_cosine():
    rates = [Schedule(150).rate(epoch / 150) for epoch in (0, 2.5, 5, 77.5, 150)]
    assert rates == pytest.approx([0, 5e-4, 1e-3, 5e-4, 0])


@pytest.mark.parametrize(
    "architecture", [*ARCHITECTURES.values(), Architecture(fpn=False, cam=False, sam=False, esem=False)]
)
def test_the_output_is_in_the_detector_layout_eq17_21(architecture):
    network, rgb = CottoNet(architecture, 6).eval(), torch.rand(2, 3, 64, 96)
    output = network(rgb)
    assert output.shape == (2, 10, architecture.anchors_per_level * (96 + 24 + 6))
    same(output[:, 4:].sum(1), network.predict(rgb)[1][:, 0].sigmoid().numpy())
    network.reclass([None, 2])
    same(network(rgb)[:, :4], output[:, :4].numpy(), 1e-4)


def test_the_joint_loss_sums_every_exit():
    maps, labels = [torch.randn(5, 4, side, side) for side in (8, 4, 2)], torch.tensor([0, 1, 2, 3, 0])
    same(
        joint_loss(maps, labels),
        sum(-special.log_softmax(own.numpy().mean((2, 3)), 1)[range(5), labels].mean() for own in maps),
    )
