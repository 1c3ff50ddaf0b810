"""Times the layers of `acl_ops.nn` beside PyTorch's, from small feature maps to large ones.

    python benchmarks/layers.py [--device cuda] [--threads N] [--always]

Each entry is PyTorch's time over ours: forward / with the backward pass. `--always` runs our
kernels at every size, which shows where the layers should begin to.
"""

import argparse
import copy
import time
from collections.abc import Callable
from functools import partial
from statistics import median

import torch
from torch import nn

import acl_ops
import acl_ops.nn

#: Each layer, and the shape of one sample's feature map.
LAYERS = [
    (nn.MaxPool1d(2), (16, 1024)),
    (nn.AvgPool1d(3, 2, 1), (16, 1024)),
    (nn.MaxPool2d(3, 2, 1), (16, 32, 32)),
    (nn.MaxPool2d(2), (64, 16, 16)),
    (nn.AvgPool2d(2), (64, 16, 16)),
    (nn.AvgPool2d(3, 1, 1), (64, 16, 16)),
    (nn.AdaptiveMaxPool2d(1), (64, 16, 16)),
    (nn.AdaptiveAvgPool2d(6), (64, 16, 16)),
    (nn.MaxPool3d(2), (4, 16, 16, 16)),
    (nn.AvgPool3d(2), (4, 16, 16, 16)),
]
#: The cells of a batch, as powers of two.
SIZES = {"cpu": (14, 16, 18, 20, 22), "cuda": (23, 25, 27)}
_ROUNDS, _CALLS = 5, 3


def trained(layer: nn.Module, x: torch.Tensor, slopes: torch.Tensor) -> torch.Tensor:
    return torch.autograd.grad(layer(x), x, slopes)[0]


def ratio(ours: Callable[[], torch.Tensor], theirs: Callable[[], torch.Tensor]) -> float:
    is_cuda = ours().is_cuda
    theirs()

    def timed(run: Callable[[], torch.Tensor]) -> float:
        start = time.perf_counter()
        for _ in range(_CALLS):
            run()
        if is_cuda:
            torch.cuda.synchronize()
        return time.perf_counter() - start

    return median(timed(theirs) / timed(ours) for _ in range(_ROUNDS))


def entry(layer: nn.Module, x: torch.Tensor) -> str:
    ours = acl_ops.nn.swap_pooling(copy.deepcopy(layer))
    both = ours, layer
    torch.testing.assert_close(ours(x), layer(x))
    forward = ratio(*(partial(each, x) for each in both))
    slopes, x = torch.rand_like(layer(x)), x.requires_grad_()
    # On a GPU, PyTorch 2.11 gets the gradient of a padded mean wrong if channels come last.
    expected = trained(layer, x.contiguous(), slopes.contiguous())
    torch.testing.assert_close(trained(ours, x, slopes), expected)
    return f"{forward:.1f} / {ratio(*(partial(trained, each, x, slopes) for each in both)):.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", choices=SIZES)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--always", action="store_true")
    arguments = parser.parse_args()
    for library in acl_ops, torch:
        library.set_num_threads(arguments.threads)
    if arguments.always:
        vars(acl_ops.nn).update({name: 0 for name in vars(acl_ops.nn) if name.startswith("_LEAST")})
    sizes = SIZES[arguments.device]
    print(f"| layer | {' | '.join(f'2^{n} cells' for n in sizes)} |\n|---{'|--:' * len(sizes)}|")
    for layer, shape in LAYERS:
        for channels_last in [False, True][: 1 + (len(shape) == 3)]:
            layout = torch.channels_last if channels_last else torch.contiguous_format
            batches = (torch.randn(1 << n, device=arguments.device).view(-1, *shape) for n in sizes)
            entries = (entry(layer, x.contiguous(memory_format=layout)) for x in batches)
            name = f"{str(layer).split(', pad')[0].rstrip(')')}){', channels last' * channels_last}"
            print(f"| {name} | {' | '.join(entries)} |", flush=True)


if __name__ == "__main__":
    main()
