"""Each array library, by each route that its arrays can take."""

import contextlib
import importlib
import zlib
from functools import partial

import numpy as np
import reference

from targets.base import Target, missing
from targets.gpu import OnCuda


def need(name):
    """Import an optional library, or skip or fail as `missing` decides."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        return missing(f"{name} is not installed")


def exportable(x):
    """`x` if other libraries can hold its layout, else a copy in the same axis order."""
    if x.dtype.isnative and x.flags.aligned and x.flags.writeable and min((0, *x.strides)) == 0:
        return x
    if x.dtype == bool:
        return x.view(np.uint8).copy("K").view(bool)
    return x.astype(x.dtype.newbyteorder("="), "K")


class Library(Target):
    """It only carries arrays to code that another target gives every case."""

    thinning = 4


class Torch(Library):
    library = "torch"
    fuses = property(lambda self: self.backend is None)

    def open(self):
        self.torch = need("torch")

    def to_array(self, x):
        return self.torch.from_numpy(exportable(x))

    def to_numpy(self, x):
        assert type(x) is self.torch.Tensor
        return x.numpy(force=True)


class TorchCuda(OnCuda, Torch):
    def to_array(self, x):
        return super().to_array(x).cuda()


class Cupy(OnCuda, Library):
    library = "cupy"
    flushes_subnormals = True

    def open(self):
        self.cupy = need("cupy")

    def to_array(self, x):
        return self.cupy.asarray(exportable(x))

    def to_numpy(self, x):
        assert type(x) is self.cupy.ndarray
        return x.get()


class Jax(Library):
    library = "jax"
    flushes_subnormals = True
    takes_out = False

    def __init__(self, name, *, jit=False, has_64_bits=False):
        super().__init__(name)
        self.fuses = not (jit or has_64_bits)
        self.jit, self.has_64_bits = jit, has_64_bits
        if jit:
            self.thinning, self.examples, self.compiles_examples = 8, 3, True

    def open(self):
        self.jax = need("jax")
        self.settings = contextlib.ExitStack()
        config = self.jax.config
        self.settings.callback(config.update, "jax_enable_x64", config.jax_enable_x64)
        config.update("jax_enable_x64", self.has_64_bits)

    def close(self):
        self.settings.close()
        if self.jit:
            self.jax.clear_caches()

    def to_array(self, x):
        return self.jax.numpy.asarray(x.view(np.uint8) != 0 if x.dtype == bool else exportable(x))

    def to_numpy(self, x):
        assert isinstance(x, self.jax.Array)
        return np.asarray(x)

    def apply(self, function, *arrays, **options):
        bound = partial(function, **options)
        return (self.jax.jit(bound) if self.jit else bound)(*arrays)


class Strict(Library):
    library = "array_api_strict"

    def __init__(self, device):
        super().__init__(f"strict-{device.lower()}")
        self.device_name = device
        self.has_64_bits = device != "no_x64"
        self.fuses = device == "CPU_DEVICE"

    def open(self):
        self.xp = need("array_api_strict")
        self.device = self.xp.Device(self.device_name)

    def supports(self, dtype):
        return dtype != "float16" and super().supports(dtype)

    def to_array(self, x):
        return self.xp.asarray(exportable(x), device=self.device)

    def to_numpy(self, x):
        assert x.device == self.device
        return np.from_dlpack(x.to_device(self.xp.Device("CPU_DEVICE")))


class Dask(Library):
    """Cuts each array at random places, so chunks are ragged, tiny and sometimes empty."""

    library = "dask"
    examples = 15
    fuses = True
    takes_out = False

    def open(self):
        self.da = need("dask.array")

    def to_array(self, x):
        rng = np.random.default_rng(zlib.crc32(x.tobytes()))

        def lengths(n):
            cuts = np.sort(rng.integers(0, n + 1, rng.integers(0, 5 if n > 5 else n or 1)))
            return tuple(np.diff([0, *cuts, n]).tolist())

        return self.da.from_array(x, tuple(map(lengths, x.shape)), name=False)

    def to_numpy(self, x):
        assert isinstance(x, self.da.Array)
        result = np.asarray(x.compute(scheduler="synchronous"))
        assert (result.shape, result.dtype) == (x.shape, x.dtype)
        return result


class Masked(Library):
    """A mask that hides nothing, which must change nothing but the divisor's default.

    Results that options make missing are masked, over what a plain result would hold.
    """

    def to_array(self, x):
        return np.ma.MaskedArray(x, np.zeros(x.shape, bool))

    def to_numpy(self, x):
        assert isinstance(x, np.ma.MaskedArray)
        return x.data

    def apply(self, function, *arrays, **options):
        given = {name for name, value in options.items() if value is not None}
        has_holes = given & {"nodata", "min_count"} or options.get("keep_missing")
        lacks_border = None in np.ravel(np.array(options.get("border"), object))
        divides = options.get("mode") in ("avg", "rms") and not given & {"window", "size"}
        if divides and lacks_border and not has_holes and "count_include_pad" not in given:
            is_named = isinstance(options.get("padding"), str)
            options["count_include_pad"] = not is_named and options.get("nan_policy") != "omit"
        results = function(*arrays, **options)
        marks_with_nan = options.get("keep_missing") and arrays[0].dtype.kind not in "biu"
        shows_holes = "nodata" in given or marks_with_nan
        if np.ndim(options.get("footprint")) and lacks_border and not shows_holes:
            # A footprint can lie all outside: masked here, and an extreme in a plain result.
            lowest, highest = reference.limits(results.dtype)
            ends_by_dilating = function.__name__ in ("dilate", "opening")
            return np.ma.MaskedArray(results.filled(lowest if ends_by_dilating else highest))
        if "window" in given and results.dtype.kind != "f" and results.mask.any():
            function(arrays[0].data, **options)  # It is refused if only a mask could show those.
        for result in results if isinstance(results, tuple) else (results,):
            # So can a window or weights whose middle is 0, and `ddof` can want more cells.
            may_lack_cells = options.get("normalize") or given & {"window", "ddof"}
            assert has_holes or may_lack_cells or not result.mask.any()
        return results


TARGETS = [
    Target("numpy-array_api", "array_api"),
    Masked("masked"),
    Torch("torch"),
    Torch("torch-array_api", "array_api"),
    TorchCuda("torch_gpu-array_api", "array_api"),
    Cupy("cupy-array_api", "array_api"),
    Jax("jax"),
    Jax("jax-jit", jit=True),
    Jax("jax64", has_64_bits=True),
    Strict("CPU_DEVICE"),
    Strict("device1"),
    Strict("no_x64"),
    Dask("dask"),
]
