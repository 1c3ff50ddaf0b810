"""PyTorch's pooling layers on our kernels, and `swap_pooling`, which puts them into a model.

They take the same arguments, and give the same results and gradients. A layer runs PyTorch's own
operator wherever ours would be slower or lacks an option, and in graphs that are to run elsewhere.
"""

from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from acl_ops._backends import cpu, gpu
from acl_ops._ops.pooling import pool1d, pool2d, pool3d
from acl_ops._ops.resampling import adaptive_pool
from acl_ops._runtime.arrays import routing
from acl_ops._runtime.arrays.torch import KIND

__all__ = [
    "AdaptiveAvgPool1d",
    "AdaptiveAvgPool2d",
    "AdaptiveAvgPool3d",
    "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2d",
    "AdaptiveMaxPool3d",
    "AvgPool1d",
    "AvgPool2d",
    "AvgPool3d",
    "MaxPool1d",
    "MaxPool2d",
    "MaxPool3d",
    "swap_pooling",
]

_Model = TypeVar("_Model", bound=nn.Module)

#: With fewer cells for each of its threads, PyTorch has finished before we have made up for the
#: cost of our call. It is far quicker where channels come last, and somewhat for lines and adaptive
#: maxima. benchmarks/layers.py measures these.
_LEAST_CELLS, _LEAST_CELLS_IF_QUICK, _LEAST_CELLS_IF_CHANNELS_LAST = 1 << 16, 1 << 18, 1 << 21
_LEAST_CELLS_ON_GPU = 1 << 25
_DTYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
_POOLS = (pool1d, pool2d, pool3d)
_is_tracing: Callable[[], bool] = torch.jit.is_tracing  # type: ignore[attr-defined]
#: Before PyTorch 2.7, nothing tells an export from a compilation.
_is_exporting = getattr(torch.compiler, "is_exporting", torch.compiler.is_compiling)


def swap_pooling(model: _Model) -> _Model:
    """Turn a model's pooling layers into ours, in place, and return the model.

    Each layer stays the same object, so it keeps its hooks and its sharing. Subclasses of PyTorch's
    layers are left alone, since they may pad or compute differently.

    Examples
    --------
    >>> import torch
    >>> model = swap_pooling(torch.nn.Sequential(torch.nn.MaxPool2d(2)))
    >>> type(model[0])
    <class 'acl_ops.nn.MaxPool2d'>
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, got a {type(model).__name__}")
    for layer in model.modules():
        if ours := _OURS.get(type(layer)):
            layer.__class__ = ours
    return model


#: Our class for each of PyTorch's.
_OURS: dict[type, type[nn.Module]] = {}


class _Layer(nn.Module):
    """Chooses between our kernels and PyTorch's layer, which is a subclass's last base."""

    _axis_count = 0

    def __init_subclass__(cls) -> None:
        pytorchs: Any = cls.__bases__[-1]
        if cls.__module__ == __name__ and not issubclass(pytorchs, _Layer):
            _OURS[pytorchs] = cls
            # TorchScript goes by a function's own name, so this has to be a renamed copy.
            code, names = pytorchs.forward.__code__, pytorchs.forward.__globals__
            cls._in_pytorch = FunctionType(code, names, "_in_pytorch")  # type: ignore[method-assign]
            cls._axis_count = int(cls.__name__[-2])

    # TorchScript skips the first block, and has to infer whether the result has indices.
    def forward(self, input: Tensor):  # type: ignore[no-untyped-def]
        if not torch.jit.is_scripting():  # type: ignore[attr-defined]
            return (self._on_kernels if self._suits_kernels(input) else self._in_pytorch)(input)
        return self._in_pytorch(input)

    def _in_pytorch(self, x: Tensor) -> Any:
        """Stands for the `forward` of PyTorch's class, since TorchScript has no `super`."""
        raise NotImplementedError

    def _suits_kernels(self, x: Any) -> bool:
        # A graph must not learn of the size, and a small call must not wait for more tests.
        is_graph = type(x) is not Tensor or _is_tracing() or _is_exporting()
        if is_graph or x.numel() < _LEAST_CELLS:
            return False
        is_dense, batch_axes = (
            x.layout is torch.strided and not x.is_nested,
            x.ndim - self._axis_count,
        )
        if not (is_dense and x.dtype in _DTYPES and batch_axes in (1, 2)):
            return False
        # Of other layouts PyTorch makes a contiguous result, which a later `view` may need.
        is_contiguous, is_image = x.is_contiguous(), batch_axes == self._axis_count == 2
        if not (is_contiguous or (is_image and x.is_contiguous(memory_format=torch.channels_last))):
            return False
        if x.is_cuda:
            return x.numel() >= _LEAST_CELLS_ON_GPU and _has_cuda_kernels(x) and self._gains(x)
        is_quick = self._axis_count == 1 or isinstance(self, _AdaptiveMax)
        least = _LEAST_CELLS_IF_QUICK if is_quick else _LEAST_CELLS
        least = least if is_contiguous else _LEAST_CELLS_IF_CHANNELS_LAST
        is_large = x.numel() >= least * _threads()
        # Autocast takes some of PyTorch's poolings of volumes to float32.
        is_cast = self._axis_count == 3 and torch._C._is_any_autocast_enabled()
        return is_large and not is_cast and _has_cpu_kernels(x) and self._gains(x)

    def _on_kernels(self, x: Tensor) -> Any:
        try:
            result = self._pool(x, tuple(range(-self._axis_count, 0)))
        except (TypeError, ValueError):
            return self._in_pytorch(x)  # It may take more spellings, and has its own errors.
        return result if isinstance(result, Tensor) else tuple(result)

    def _gains(self, x: Tensor) -> bool:
        """Whether our operator has the layer's options, and is the quicker one for them."""
        raise NotImplementedError

    def _pool(self, x: Tensor, axes: tuple[int, ...]) -> Any:
        raise NotImplementedError

    def _per_axis(self, option: Any) -> Sequence[Any]:
        return option if isinstance(option, (tuple, list)) else [option] * self._axis_count


class _Sliding(_Layer):
    def _gains(self: Any, x: Tensor) -> bool:
        # PyTorch refuses more padding than this.
        pairs = zip(self._per_axis(self.padding), self._per_axis(self.kernel_size), strict=False)
        return all(2 * padding <= size for padding, size in pairs)

    def _slide(self: Any, x: Tensor, **options: Any) -> Any:
        shared = {"stride": self.stride, "padding": self.padding, "ceil_mode": self.ceil_mode}
        return _POOLS[self._axis_count - 1](x, self.kernel_size, **shared, **options)


class _Max(_Sliding):
    def _pool(self: Any, x: Tensor, axes: tuple[int, ...]) -> Any:
        return self._slide(x, dilation=self.dilation, return_indices=self.return_indices, axes=axes)


class _Avg(_Sliding):
    def _gains(self, x: Tensor) -> bool:
        return getattr(self, "divisor_override", None) is None and super()._gains(x)

    def _pool(self: Any, x: Tensor, axes: tuple[int, ...]) -> Any:
        return self._slide(x, mode="avg", count_include_pad=self.count_include_pad, axes=axes)


class _Adaptive(_Layer):
    def _sizes(self: Any, x: Tensor) -> tuple[int, ...]:
        pairs = enumerate(self._per_axis(self.output_size), -self._axis_count)
        return tuple([x.shape[axis] if size is None else size for axis, size in pairs])


class _AdaptiveMax(_Adaptive):
    def _gains(self, x: Tensor) -> bool:
        return not x.is_cuda and (x.is_contiguous() or not x.requires_grad)

    def _pool(self: Any, x: Tensor, axes: tuple[int, ...]) -> Any:
        indices = self.return_indices
        return adaptive_pool(x, self._sizes(x), mode="max", return_indices=indices, axes=axes)


class _AdaptiveAvg(_Adaptive):
    def _gains(self, x: Tensor) -> bool:
        # PyTorch takes a global mean at the speed of memory too.
        return any(size != 1 for size in self._sizes(x))

    def _pool(self, x: Tensor, axes: tuple[int, ...]) -> Any:
        return adaptive_pool(x, self._sizes(x), axes=axes)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _threads() -> int:
    return torch.get_num_threads()


def _has_cpu_kernels(x: Tensor) -> bool:
    is_reachable = x.is_cpu if torch.compiler.is_compiling() else KIND.memory((x,)) is routing.HOST
    return is_reachable and cpu.isa.current != "none"


def _has_cuda_kernels(x: Tensor) -> bool:
    """Not under the compiler, whose own are about as quick and can be fused."""
    is_reachable = not torch.compiler.is_compiling() and KIND.memory((x,)) is routing.CUDA
    return is_reachable and gpu.missing_cuda_extra() is None


class MaxPool1d(_Max, nn.MaxPool1d):
    """`torch.nn.MaxPool1d` on our kernels."""


class MaxPool2d(_Max, nn.MaxPool2d):
    """`torch.nn.MaxPool2d` on our kernels."""


class MaxPool3d(_Max, nn.MaxPool3d):
    """`torch.nn.MaxPool3d` on our kernels."""


class AvgPool1d(_Avg, nn.AvgPool1d):
    """`torch.nn.AvgPool1d` on our kernels."""


class AvgPool2d(_Avg, nn.AvgPool2d):
    """`torch.nn.AvgPool2d` on our kernels."""


class AvgPool3d(_Avg, nn.AvgPool3d):
    """`torch.nn.AvgPool3d` on our kernels."""


class AdaptiveMaxPool1d(_AdaptiveMax, nn.AdaptiveMaxPool1d):
    """`torch.nn.AdaptiveMaxPool1d` on our kernels."""


class AdaptiveMaxPool2d(_AdaptiveMax, nn.AdaptiveMaxPool2d):
    """`torch.nn.AdaptiveMaxPool2d` on our kernels."""


class AdaptiveMaxPool3d(_AdaptiveMax, nn.AdaptiveMaxPool3d):
    """`torch.nn.AdaptiveMaxPool3d` on our kernels."""


class AdaptiveAvgPool1d(_AdaptiveAvg, nn.AdaptiveAvgPool1d):
    """`torch.nn.AdaptiveAvgPool1d` on our kernels."""


class AdaptiveAvgPool2d(_AdaptiveAvg, nn.AdaptiveAvgPool2d):
    """`torch.nn.AdaptiveAvgPool2d` on our kernels."""


class AdaptiveAvgPool3d(_AdaptiveAvg, nn.AdaptiveAvgPool3d):
    """`torch.nn.AdaptiveAvgPool3d` on our kernels."""
