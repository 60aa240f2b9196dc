"""The early symptom emphasis module (equations 9 to 16 of the CottoNet paper)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

# Clockwise from the top left, as (row, column) in a 3x3 window; neighbour k is worth 2**k.
NEIGHBOURS = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))
_RGB_TO_XYZ = (
    (0.412453, 0.357580, 0.180423),
    (0.212671, 0.715160, 0.072169),
    (0.019334, 0.119193, 0.950227),
)


class Cues(nn.Module):
    """The fixed colour, edge and texture maps of an RGB image in 0..1."""

    to_xyz: Tensor
    to_ab: Tensor
    sobel: Tensor
    gaussian: Tensor
    differences: Tensor
    bits: Tensor

    def __init__(self) -> None:
        super().__init__()
        xyz = torch.tensor(_RGB_TO_XYZ)
        smooth, slope = torch.tensor([1.0, 2, 1]), torch.tensor([-1.0, 0, 1])
        differences = torch.zeros(8, 1, 3, 3)
        differences[:, 0, 1, 1] = -1
        for k, (row, column) in enumerate(NEIGHBOURS):
            differences[k, 0, row, column] = 1
        kernels = {
            "to_xyz": (xyz / xyz.sum(1, keepdim=True))[..., None, None],
            "to_ab": torch.tensor([[500.0, -500, 0], [0, 200, -200]])[..., None, None],
            "sobel": torch.stack([smooth.outer(slope), slope.outer(smooth)])[:, None],
            "gaussian": (smooth.outer(smooth) / 16).repeat(3, 1, 1, 1),
            "differences": differences,
            "bits": (2.0 ** torch.arange(8) / 255).view(1, 8, 1, 1),
        }
        for name, kernel in kernels.items():
            self.register_buffer(name, kernel, persistent=False)

    def colour(self, rgb: Tensor) -> Tensor:
        """HSV saturation and value, and CIELAB a and b divided by 50."""
        value = rgb.amax(1, keepdim=True)
        saturation = (value - rgb.amin(1, keepdim=True)) / value.clamp(min=1e-3)
        linear = torch.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
        xyz = functional.conv2d(linear, self.to_xyz)
        root = torch.where(xyz > 0.008856, xyz.clamp(min=1e-3) ** (1 / 3), 7.787 * xyz + 16 / 116)
        return torch.cat([saturation, value, functional.conv2d(root, self.to_ab) / 50], 1)

    def edges(self, rgb: Tensor) -> Tensor:
        """Sobel magnitude of each channel, then a 3x3 Gaussian."""
        x, y = (
            functional.conv2d(rgb, kernel.repeat(3, 1, 1, 1), padding=1, groups=3) for kernel in self.sobel
        )
        return functional.conv2d((x * x + y * y).sqrt(), self.gaussian, padding=1, groups=3)

    def texture(self, rgb: Tensor) -> Tensor:
        """Local binary pattern of the brightness, in 0..1."""
        steps = functional.conv2d(rgb.mean(1, keepdim=True), self.differences, padding=1)
        # The margin keeps ties on flat ground from flipping with each runtime's rounding.
        return functional.conv2d((steps >= -1e-5).to(rgb.dtype), self.bits)

    def forward(self, rgb: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self.colour(rgb), self.edges(rgb), self.texture(rgb)


class ESEM(nn.Module):
    """Adds a learnt share of the image's cues to the backbone's stride-8 features."""

    def __init__(self, channels: int, stride: int, dropout: float = 0.3) -> None:
        super().__init__()
        self.stride = stride
        self.cues = Cues()
        self.colour = nn.Conv2d(4, 8, 1)
        self.texture = nn.Conv2d(1, 5, 3, padding=1)
        self.project = nn.Conv2d(16, channels, 1)
        self.dropout = nn.Dropout2d(dropout)
        self.weight_logit = nn.Parameter(torch.zeros(()))

    def forward(self, features: Tensor, rgb: Tensor) -> Tensor:
        with torch.autocast(rgb.device.type, enabled=False):
            colour, edges, texture = self.cues(functional.avg_pool2d(rgb.float(), self.stride))
        cues = torch.cat([self.colour(colour), edges, self.texture(texture)], 1)
        enhanced = self.project(cues).relu()
        if self.stride < 8:
            enhanced = functional.avg_pool2d(enhanced, 8 // self.stride)
        return features + self.weight_logit.sigmoid() * self.dropout(enhanced)
