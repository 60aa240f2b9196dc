"""The dual-attention feature pyramid (equations 3 to 8 of the CottoNet paper)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from geocotton.networks.backbones import conv


class Fusion(nn.Module):
    """A mean of feature maps with learnt, non-negative weights."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.ones(inputs))

    def forward(self, *maps: Tensor) -> Tensor:
        weights = self.weights.relu()
        weights = weights / (weights.sum() + 1e-4)
        fused = weights[0] * maps[0]
        for i in range(1, len(maps)):
            fused = fused + weights[i] * maps[i]
        return fused


class ChannelAttention(nn.Module):
    """CAM: one gate for each channel, from the sum of its mean and its maximum."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mlp = nn.Sequential(
            nn.Conv2d(channels, channels // 4, 1), nn.ReLU(), nn.Conv2d(channels // 4, channels, 1)
        )

    def forward(self, features: Tensor) -> Tensor:
        pooled = features.mean((2, 3), keepdim=True) + features.amax((2, 3), keepdim=True)
        return features * self.mlp(pooled).sigmoid()


class SpatialAttention(nn.Module):
    """SAM: one gate for each position, from the mean and maximum over channels."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(2, 1, 7, padding=3)

    def forward(self, features: Tensor) -> Tensor:
        pooled = torch.cat([features.mean(1, keepdim=True), features.amax(1, keepdim=True)], 1)
        return features * self.conv(pooled).sigmoid()


class BiFPN(nn.Module):
    """One top-down and one bottom-up pass over three levels of equal width."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.fusions = nn.ModuleList(Fusion(inputs) for inputs in (2, 2, 3, 2))
        self.convs = nn.ModuleList(conv(channels, channels) for _ in range(4))

    def _node(self, index: int, *maps: Tensor) -> Tensor:
        return self.convs[index](self.fusions[index](*maps))

    def forward(self, levels: Sequence[Tensor]) -> list[Tensor]:
        fine, middle, coarse = levels
        top_down = self._node(0, middle, functional.interpolate(coarse, scale_factor=2.0))
        fine = self._node(1, fine, functional.interpolate(top_down, scale_factor=2.0))
        middle = self._node(2, middle, top_down, functional.max_pool2d(fine, 2))
        return [fine, middle, self._node(3, coarse, functional.max_pool2d(middle, 2))]
