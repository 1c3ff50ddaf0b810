"""ResNet-18 (He and others, 2015)."""

from typing import Any

from torch import Tensor, nn


class Block(nn.Module):
    def __init__(self, given: int, made: int) -> None:
        super().__init__()
        stride = made // given
        self.body = nn.Sequential(
            _convolution(given, made, 3, stride),
            nn.ReLU(inplace=True),
            _convolution(made, made, 3, 1),
        )
        self.skip = nn.Identity() if stride == 1 else _convolution(given, made, 1, stride)

    def forward(self, x: Tensor) -> Any:
        return (self.body(x) + self.skip(x)).relu_()


def _convolution(given: int, made: int, size: int, stride: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(given, made, size, stride, size // 2, bias=False), nn.BatchNorm2d(made)
    )


def resnet18(classes: int = 1000, width: int = 64) -> nn.Sequential:
    widths = [width, *(width << stage for stage in range(4) for _ in range(2))]
    return nn.Sequential(
        _convolution(3, width, 7, 2),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(3, 2, 1),
        *map(Block, widths[:-1], widths[1:]),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(widths[-1], classes),
    )
