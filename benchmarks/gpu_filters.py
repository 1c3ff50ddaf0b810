"""Times weighted filters and resampling beside CuPy and PyTorch, on one NVIDIA GPU.

    python benchmarks/gpu_filters.py [part of a case's name ...]

The method is that of gpu.py. There are three tables: plain calls, calls that skip holes beside the
same calls without any, and forward and backward passes under PyTorch's autograd.
"""

import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import cupy
import gpu
import numpy as np
import torch
from cupyx.scipy import ndimage
from gpu_cases import Case, Function
from torch.nn import functional

import acl_ops

_TILES, _VOLUME, _BATCH = (8, 2048, 2048), (256, 512, 512), (32, 16, 256, 256)
_NODATA = -9999


def _case(name: str, shape: tuple[int, ...], ours: Function, **more: Any) -> Case:
    more = {"dtype": "float32", "torch": None, "cupy": None, "jax": None, "tolerance": 1e-4} | more
    title = f"{name}, {'×'.join(map(str, shape))}"
    return Case(title, [shape], ours=ours, compiles=False, **more)


def _weights(side: int) -> Any:
    return np.random.default_rng(side).uniform(-1, 1, (side, side)).astype(np.float32) / side


def _blur_in_cupy(sigmas: tuple[float, ...], x: Any) -> Any:
    return ndimage.gaussian_filter(x, sigmas, mode="nearest")


def gaussian(sigma: float) -> Case:
    ours, in_cupy = (
        partial(acl_ops.gaussian, sigma=sigma),
        partial(_blur_in_cupy, (0, sigma, sigma)),
    )
    return _case(f"Gaussian, sigma {sigma}", _TILES, ours, cupy=in_cupy)


def volume_gaussian(sigma: float) -> Case:
    sigmas = (sigma,) * 3
    ours, in_cupy = partial(acl_ops.gaussian, sigma=sigmas), partial(_blur_in_cupy, sigmas)
    return _case(f"Gaussian in 3-D, sigma {sigma}", _VOLUME, ours, cupy=in_cupy)


def difference_of_gaussians() -> Case:
    def ours(x: Any) -> Any:
        return acl_ops.gaussian(x, 1) - acl_ops.gaussian(x, 1.6)

    def in_cupy(x: Any) -> Any:
        return _blur_in_cupy((0, 1, 1), x) - _blur_in_cupy((0, 1.6, 1.6), x)

    return _case("fused difference of Gaussians", _TILES, acl_ops.fuse(ours), cupy=in_cupy)


def correlation(side: int) -> Case:
    ours = partial(acl_ops.correlate, weights=_weights(side))
    in_cupy = partial(ndimage.correlate, weights=cupy.asarray(_weights(side)[None]), mode="nearest")
    return _case(f"correlate {side}×{side}", _TILES, ours, cupy=in_cupy)


def _resize_in_torch(size: int, method: str, x: Any) -> Any:
    mode = "nearest-exact" if method == "nearest" else f"bi{method}"
    planes = x[None] if x.ndim == 3 else x
    y = functional.interpolate(planes, size, mode=mode, antialias=method != "nearest")
    return y[0] if x.ndim == 3 else y


def resize(size: int, method: str = "linear") -> Case:
    ours = partial(acl_ops.resize, size=size, method=method)
    in_torch = partial(_resize_in_torch, size, method)
    # PyTorch finds its cells' positions in float32.
    return _case(f"resize to {size}², {method}", _TILES, ours, torch=in_torch, tolerance=3e-3)


def adaptive_average() -> Case:
    ours = partial(acl_ops.adaptive_pool, size=6)
    in_torch = partial(functional.adaptive_avg_pool2d, output_size=6)
    return _case("adaptive avg to 6²", (96, 512, 28, 28), ours, torch=in_torch)


def plain_cases() -> list[Case]:
    return [
        *map(gaussian, (1, 2, 8)),
        volume_gaussian(2),
        difference_of_gaussians(),
        *map(correlation, (3, 7, 25)),
        resize(1333),
        resize(3072, "cubic"),
        resize(1024, "nearest"),
        adaptive_average(),
    ]


def holed_cases() -> list[Case]:
    return [*map(gaussian, (1, 2, 8)), volume_gaussian(2), resize(1333)]


def with_holes(case: Case) -> dict[str, float]:
    """Times of a case as it is, and with a tenth of its cells missing."""
    x = gpu.random_tensor(case.shapes[0], case.dtype)
    valid = torch.rand_like(x) > 0.1
    holed, skipping = torch.where(valid, x, _NODATA), partial(case.ours, nodata=_NODATA)
    sums, shares = (
        case.torch(each) if case.torch else torch.from_dlpack(case.cupy(cupy.from_dlpack(each)))
        for each in (x * valid, valid.float())
    )
    # A small divisor magnifies the peer's errors.
    is_firm = shares > 0.5
    gpu.check(case, "nodata", [skipping(holed)[is_firm]], [(sums / shares)[is_firm]])
    return gpu.microseconds(
        {"plain": gpu.in_cuda(case.ours, [x]), "holes": gpu.in_cuda(skipping, [holed])}
    )


def _convolved(kernels: list[Any], x: Any) -> Any:
    """Each plane of `x` correlated with some kernels in turn, on a replicated border."""
    rows, columns = (sum(kernel.shape[k] // 2 for kernel in kernels) for k in (0, 1))
    x = functional.pad(x, (columns, columns, rows, rows), "replicate")
    for kernel in kernels:
        x = functional.conv2d(x, kernel.expand(x.shape[1], 1, -1, -1), groups=x.shape[1])
    return x


def training_cases() -> Iterator[Case]:
    bell = torch.exp(-((torch.arange(-8, 9, device="cuda") / 2) ** 2) / 2)
    bell, dense = bell / bell.sum(), torch.from_numpy(_weights(5)).cuda()
    for name, ours, in_torch in (
        (
            "Gaussian, sigma 2",
            partial(acl_ops.gaussian, sigma=2),
            partial(_convolved, [bell[:, None], bell[None]]),
        ),
        (
            "correlate 5×5",
            partial(acl_ops.correlate, weights=_weights(5)),
            partial(_convolved, [dense]),
        ),
        (
            "resize to 167²",
            partial(acl_ops.resize, size=167),
            partial(_resize_in_torch, 167, "linear"),
        ),
        (
            "adaptive avg to 6²",
            partial(acl_ops.adaptive_pool, size=6),
            partial(functional.adaptive_avg_pool2d, output_size=6),
        ),
    ):
        yield _case(name, _BATCH, ours, torch=in_torch, tolerance=1e-3)


def trained(case: Case) -> dict[str, float]:
    """Times of a forward and a backward pass."""
    x = gpu.random_tensor(case.shapes[0], case.dtype).requires_grad_()
    slopes = torch.randn_like(case.ours(x))

    def step(function: Function) -> tuple[Any, Any]:
        y = function(x)
        return y.detach(), torch.autograd.grad(y, x, slopes)[0]

    gpu.check(case, "CUDA", [*step(case.ours)], [*step(case.torch)])
    sides = {"CUDA": case.ours, "PyTorch": case.torch}
    return gpu.microseconds({name: gpu.in_cuda(step, [each]) for name, each in sides.items()})


def main(wanted: list[str]) -> None:
    def table(title: str, columns: tuple[str, ...], cases: Any) -> Iterator[Case]:
        print()
        gpu.print_row(title, *columns, "ratio")
        gpu.print_row("---", *["--:"] * (len(columns) + 1))
        return (
            c for c in cases if not wanted or any(part in f"{title} {c.name}" for part in wanted)
        )

    torch.backends.cudnn.allow_tf32 = False
    queue = gpu.nvidia_queue()
    print(f"{torch.cuda.get_device_name()}; torch {torch.__version__}, cupy {cupy.__version__}; µs")
    for case in table("plain", (*gpu.OURS, "copy", "peer"), plain_cases()):
        times = gpu.measure(case, queue)
        peer = "CuPy" if case.cupy else "PyTorch"
        cells = (f"{times[name]:.0f}" for name in (*gpu.OURS, "copy"))
        gpu.print_row(case.name, *cells, f"{peer} {times[peer]:.0f}", gpu.ratios(times)[0])
    for title, columns, cases, measure in (
        ("holes", ("plain", "holes"), holed_cases(), with_holes),
        ("training", ("CUDA", "PyTorch"), training_cases(), trained),
    ):
        for case in table(title, columns, cases):
            first, second = map(measure(case).get, columns)
            gpu.print_row(case.name, f"{first:.0f}", f"{second:.0f}", f"{second / first:.2f}")


if __name__ == "__main__":
    main(sys.argv[1:])
