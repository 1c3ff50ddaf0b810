"""What a user would call instead of each case, in every library that can do it."""

import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import cv2
import numpy as np
import onnx
import onnxruntime
import skimage.measure
import torch
from cpu_cases import Case
from numpy.typing import NDArray
from scipy import ndimage

import acl_ops

Array = NDArray[Any]

# Importing OpenVINO would otherwise report usage over the network.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
warnings.filterwarnings("ignore", "Mean of empty slice")

_OPENCV_DTYPES = ("uint8", "uint16", "int16", "float32", "float64")


class Peer(NamedTuple):
    name: str
    run: Callable[[], Any]
    #: Puts one of its results, as a NumPy array, into our layout.
    restore: Callable[[Array], Array] = np.asarray
    #: How far its results may be from ours, besides float rounding.
    tolerance: float = 0
    #: False for a yardstick that computes something else.
    is_equivalent: bool = True


def use_threads(count: int) -> None:
    acl_ops.set_num_threads(count)
    torch.set_num_threads(count)
    cv2.setNumThreads(count)


def peers_of(case: Case, inputs: list[Array]) -> list[Peer]:
    name = case.function.__name__
    if name in ("floor", "logical_or"):
        peers = [Peer("NumPy", partial(getattr(np, name), *inputs))]
        if all(min(x.strides) >= 0 for x in inputs):
            tensors = map(torch.from_numpy, inputs)
            peers.append(Peer("PyTorch", partial(getattr(torch, name), *tensors)))
        return peers
    family = {"pool2d": _pooling, "dilate3x3": _dilation, "sobel3x3": _sobel}.get(name, _polar)
    return list(family(*inputs, **case.options))


def check_agreement(case: Case, ours: Any, peer: Peer) -> None:
    theirs = peer.run()
    pairs = zip(*(r if isinstance(r, tuple | list) else [r] for r in (ours, theirs)), strict=True)
    for number, (mine, other) in enumerate(pairs):
        other = peer.restore(np.asarray(other)).reshape(mine.shape).astype(np.float64)
        tolerance, relative = peer.tolerance, 1e-5
        if case.function is acl_ops.magnitude_phase and number == 1:
            turn = 256 if mine.dtype == np.uint8 else 2 * np.pi
            other = other * (turn / (2 * np.pi))
            other += turn * np.rint((mine - other) / turn)
            tolerance = max(tolerance, 1e-3)
        if mine.dtype.kind == "f":
            tolerance += 1000 * np.finfo(mine.dtype).eps * (case.function is not acl_ops.floor)
        if mine.dtype.kind == "f" and case.options.get("mode") in ("avg", "sum", "rms"):
            tolerance += 1e-3
            # Sums taken in another order may round to neighbouring values.
            relative = max(relative, float(np.finfo(mine.dtype).eps))
        np.testing.assert_allclose(
            mine, other, relative, tolerance, err_msg=f"{case.name} against {peer.name}"
        )


def _pooling(
    x: Array,
    kernel_size: Any,
    mode: str,
    stride: int = 1,
    padding: int = 0,
    axes: tuple[int, int] = (-2, -1),
    return_indices: bool = False,
    nan_policy: str = "propagate",
    dtype: str | None = None,
    dilation: int = 1,
) -> Iterator[Peer]:
    if nan_policy == "omit":
        blocks = [kernel_size if axis >= x.ndim - 2 else 1 for axis in range(x.ndim)]
        yield Peer(
            "scikit-image", partial(skimage.measure.block_reduce, x, tuple(blocks), np.nanmean)
        )
        return
    is_image = x.ndim == 2 or axes == (0, 1)
    if is_image and mode == "avg" and kernel_size == stride and x.dtype.name in _OPENCV_DTYPES:
        size = x.shape[1] // stride, x.shape[0] // stride
        whole = x[: size[1] * stride, : size[0] * stride]
        resize = partial(cv2.resize, whole, size, interpolation=cv2.INTER_AREA)
        yield Peer("OpenCV", resize, tolerance=x.dtype.kind != "f")
    if x.ndim == 2 and x.flags.c_contiguous and x.dtype.name in _OPENCV_DTYPES:
        yield from _opencv_pooling(x, kernel_size, mode, stride, padding, return_indices, dtype)
    if isinstance(kernel_size, tuple):
        # It makes the windows that reach outside too.
        kept = slice(kernel_size[0] // 2, -(kernel_size[0] // 2))
        yield Peer(
            "SciPy", lambda: ndimage.uniform_filter1d(x, kernel_size[0], 0)[kept], tolerance=0.01
        )
    if dtype is not None:
        return
    batch, channels_last = x.reshape((1,) * (4 - x.ndim) + x.shape), axes != (-2, -1)
    if min(x.strides) >= 0:
        yield from _torch_pooling(
            batch, kernel_size, mode, stride, padding, dilation, channels_last, return_indices
        )
    is_plain = dilation == 1 and not (return_indices or isinstance(kernel_size, tuple))
    if not channels_last and x.dtype == np.float32 and mode in ("max", "avg") and is_plain:
        model = _onnx_model(batch, kernel_size, mode, stride, padding)
        yield _onnx_runtime(model, batch)
        if find_spec("openvino"):
            yield _openvino(model, batch)


def _opencv_pooling(
    x: Array, size: Any, mode: str, stride: int, padding: int, indices: bool, dtype: str | None
) -> Iterator[Peer]:
    def first_greatest() -> Any:
        _, value, _, (column, row) = cv2.minMaxLoc(x)
        return value, row * x.shape[1] + column

    whole = {"avg": lambda: cv2.mean(x)[0], "rms": lambda: cv2.norm(x) / x.size**0.5}
    whole |= {"max": first_greatest} if indices else {}
    if size == "global" and mode in whole:
        yield Peer("OpenCV", whole[mode])
    elif (
        mode == "avg" and (size, stride) == (2 * padding + 1, 1) and (dtype or x.dtype.kind == "f")
    ):
        blur = partial(cv2.blur, x, (size, size), borderType=cv2.BORDER_CONSTANT)
        yield Peer("OpenCV", blur, tolerance=x.dtype.kind != "f")


def _torch_pooling(
    batch: Array,
    size: Any,
    mode: str,
    stride: int,
    padding: int,
    dilation: int,
    channels_last: bool,
    indices: bool,
) -> Iterator[Peer]:
    layers = torch.nn.functional
    tensor = torch.from_numpy(batch)
    tensor = tensor.permute(0, 3, 1, 2) if channels_last else tensor
    window = {"kernel_size": size, "stride": stride, "padding": padding}

    flip = torch.neg if tensor.is_floating_point() else torch.bitwise_not
    # Its channels-last maximum refuses planes with more cells than their dtype can count.
    is_extreme = mode in ("max", "min") and size != "global" and batch.dtype.kind != "f"
    if is_extreme and tensor[0, 0].numel() >> 8 * batch.itemsize - 1:
        tensor = tensor.clone(memory_format=torch.contiguous_format)

    def floats() -> torch.Tensor:
        return tensor if tensor.is_floating_point() else tensor.float()

    if size == "global":
        runs = {
            "max": (lambda: tuple(tensor.flatten(2).max(2)))
            if indices
            else lambda: tensor.amax((2, 3), keepdim=True),
            "rms": lambda: floats().square().mean((2, 3), keepdim=True).sqrt(),
            "avg": lambda: floats().mean((2, 3), keepdim=True),
        }
    else:
        runs = {
            "max": partial(
                layers.max_pool2d, tensor, **window, dilation=dilation, return_indices=indices
            ),
            "min": lambda: flip(layers.max_pool2d(flip(tensor), **window)),
            "avg": lambda: layers.avg_pool2d(floats(), **window),
            "sum": lambda: layers.avg_pool2d(floats(), **window, divisor_override=1),
            "rms": lambda: layers.avg_pool2d(floats().square(), **window).sqrt(),
        }
    is_moved = channels_last and not (indices and size == "global")
    yield Peer(
        "PyTorch", runs[mode], partial(np.moveaxis, source=1, destination=3 if is_moved else 1)
    )


def _onnx_model(batch: Array, size: Any, mode: str, stride: int, padding: int) -> bytes:
    make = onnx.helper
    operator = "MaxPool" if mode == "max" else "AveragePool"
    if size == "global":
        node = make.make_node("Global" + operator, ["x"], ["y"])
    else:
        window = {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [padding] * 4}
        divisor = {"count_include_pad": 1} if mode == "avg" else {}
        node = make.make_node(operator, ["x"], ["y"], **window, **divisor)
    x, y = (
        make.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
        for name, shape in (("x", batch.shape), ("y", None))
    )
    graph = make.make_graph([node], "pool", [x], [y])
    model = make.make_model(graph, opset_imports=[make.make_opsetid("", 17)], ir_version=8)
    return model.SerializeToString()


def _onnx_runtime(model: bytes, batch: Array) -> Peer:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = acl_ops.get_num_threads()
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return Peer("ONNX Runtime", partial(session.run, None, {"x": batch}))


def _openvino(model: bytes, batch: Array) -> Peer:
    import openvino

    core = openvino.Core()
    settings = {
        "INFERENCE_NUM_THREADS": acl_ops.get_num_threads(),
        "INFERENCE_PRECISION_HINT": "f32",
    }
    request = core.compile_model(core.read_model(model), "CPU", settings).create_infer_request()
    return Peer("OpenVINO", lambda: request.infer(batch, share_inputs=True, share_outputs=True)[0])


def _dilation(
    x: Array, iterations: int = 1, footprint: str = "square", axes: Any = None
) -> Iterator[Peer]:
    shape = cv2.getStructuringElement(
        cv2.MORPH_RECT if footprint == "square" else cv2.MORPH_CROSS, (3, 3)
    )
    image = x.view(np.uint8) if x.dtype == bool else x
    yield Peer("OpenCV", partial(cv2.dilate, image, shape, iterations=iterations))


def _sobel(x: Array, axes: Any = None) -> Iterator[Peer]:
    border = cv2.BORDER_REPLICATE
    if x.dtype == np.uint8 and x.ndim == 2:
        yield Peer("OpenCV", partial(cv2.spatialGradient, x, borderType=border))
        return
    depth = {1: cv2.CV_16S, 8: cv2.CV_64F}.get(x.itemsize, cv2.CV_32F)
    orders = (1, 0), (0, 1)
    yield Peer("OpenCV", lambda: [cv2.Sobel(x, depth, *d, borderType=border) for d in orders])


def _polar(gx: Array, gy: Array, fixed_point: bool = False) -> Iterator[Peer]:
    real = np.result_type(gx, np.float32)

    def run() -> Any:
        return cv2.cartToPolar(
            *(np.ascontiguousarray(g, real) for g in np.broadcast_arrays(gx, gy))
        )

    yield Peer("OpenCV", run, tolerance=0.51 if fixed_point else 1e-3)
