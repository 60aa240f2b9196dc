"""Feature extractors: a stem down to stride 8, then stages to strides 16 and 32."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

EFFICIENTNET = "tf_efficientnetv2_s.in21k_ft_in1k"


def conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    """Convolution, batch norm and ReLU, which INT8 runtimes fuse into one step."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class Residual(nn.Sequential):
    """Two convolutions added to their input."""

    def __init__(self, channels: int) -> None:
        super().__init__(conv(channels, channels), conv(channels, channels))

    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


@dataclass(frozen=True)
class Backbone:
    stages: nn.ModuleList
    channels: tuple[int, int, int]


def plain_backbone() -> Backbone:
    """Plain 3x3 convolutions only: SiLU, squeeze-excite and depthwise gain little from INT8."""
    stages = [
        nn.Sequential(conv(3, 16, stride=2), conv(16, 32, stride=2), conv(32, 48, stride=2), conv(48, 48)),
        nn.Sequential(conv(48, 96, stride=2), Residual(96)),
        nn.Sequential(conv(96, 128, stride=2), Residual(128)),
    ]
    return Backbone(nn.ModuleList(stages), (48, 96, 128))


def efficientnet_backbone(pretrained: bool) -> Backbone:
    """EfficientNetV2-S. ``pretrained`` downloads its ImageNet weights."""
    import timm

    net: Any = timm.create_model(EFFICIENTNET, pretrained=pretrained)
    stages = [
        nn.Sequential(net.conv_stem, net.bn1, *net.blocks[:3]),
        nn.Sequential(*net.blocks[3:5]),
        nn.Sequential(net.blocks[5]),
    ]
    return Backbone(nn.ModuleList(stages), (64, 160, 256))
