"""Times the OpenCL and CUDA back ends beside PyTorch, CuPy, JAX and a copy, on one NVIDIA GPU.

    python benchmarks/gpu.py [part of a case's name ...]
    python benchmarks/gpu.py raster chain

Data is on the device. Each time is the median of interleaved rounds of back-to-back public calls,
allocation included, after the results were checked against the first peer's.
"""

import os
import statistics
import sys
from collections.abc import Callable
from math import inf
from time import perf_counter
from typing import Any, NamedTuple

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import cupy
import gpu_chains
import gpu_rasters
import jax
import pyopencl as cl
import pyopencl.array
import pyopencl.tools
import torch
from gpu_cases import CASES, HOST_CALLS, Case
from torch.utils.dlpack import from_dlpack

ROUNDS = 7
SECONDS_A_ROUND = 0.02
OURS = ("CUDA", "OpenCL")
UNFUSED = tuple(f"{name} unfused" for name in OURS)
PEERS = ("PyTorch", "torch.compile", "CuPy", "JAX")


class Contender(NamedTuple):
    call: Callable[[], Any]
    #: Waits for a result.
    wait: Callable[[Any], object]

    def seconds(self, calls: int) -> float:
        started = perf_counter()
        for _ in range(calls - 1):
            self.call()
        self.wait(self.call())
        return (perf_counter() - started) / calls


def nvidia_queue() -> Any:
    platform = next(p for p in cl.get_platforms() if "NVIDIA" in p.name)
    return cl.CommandQueue(cl.Context(platform.get_devices()[:1]))


def random_tensor(shape: tuple[int, ...], name: str) -> Any:
    dtype = getattr(torch, name)
    if dtype.is_floating_point:
        return torch.randn(shape, dtype=dtype, device="cuda")
    if name == "uint16":  # PyTorch has hardly any operators for it.
        return torch.randint(0, 2**16, shape, dtype=torch.int32, device="cuda").to(dtype)
    low, high = {"bool": (0, 2), "uint8": (0, 256), "int16": (-1020, 1021)}[name]
    return torch.randint(low, high, shape, dtype=dtype, device="cuda")


def in_cuda(function: Callable[..., Any], arrays: list[Any]) -> Contender:
    return Contender(lambda: function(*arrays), lambda _: torch.cuda.synchronize())


def ours(function: Callable[..., Any], given: list[Any], queue: Any) -> dict[str, Contender]:
    """`given` are PyTorch's or CuPy's arrays."""
    # PyTorch, CuPy and JAX all allocate from pools.
    pool = cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue))
    arrays = [cl.array.to_device(queue, cupy.from_dlpack(x).get(), allocator=pool) for x in given]
    return {
        "CUDA": in_cuda(function, given),
        "OpenCL": Contender(lambda: function(*arrays), lambda _: queue.finish()),
    }


def peers(case: Case, tensors: list[Any]) -> dict[str, Contender]:
    found = {}
    if case.torch:
        found["PyTorch"] = in_cuda(case.torch, tensors)
    if case.torch and case.compiles:
        torch.compiler.reset()
        found["torch.compile"] = in_cuda(torch.compile(case.torch, dynamic=False), tensors)
    if case.cupy:
        found["CuPy"] = in_cuda(case.cupy, [cupy.from_dlpack(x) for x in tensors])
    if case.jax:
        jitted, arrays = jax.jit(case.jax), [jax.dlpack.from_dlpack(x) for x in tensors]
        found["JAX"] = Contender(lambda: jitted(*arrays), jax.block_until_ready)
    return found


def results_of(contender: Contender) -> list[Any]:
    result = contender.call()
    contender.wait(result)
    return [
        torch.from_numpy(x.get()).cuda() if isinstance(x, cl.array.Array) else from_dlpack(x)
        for x in (result if isinstance(result, tuple) else [result])
    ]


def check(case: Case, name: str, results: list[Any], expected: list[Any]) -> None:
    for number, (result, wanted) in enumerate(zip(results, expected, strict=True)):
        result, wanted = result.float(), wanted.float()
        error = (result - wanted).abs().masked_fill(result.isnan() & wanted.isnan(), 0)
        if number == 1 and case.turn:
            error = torch.minimum(error, case.turn - error)
        outliers = error.numel() - (error <= case.tolerance).count_nonzero()
        if result.shape != wanted.shape or outliers > case.outliers * error.numel():
            raise SystemExit(f"{case.name}: {name} differs from the first peer by {error.max()}")


def microseconds(contenders: dict[str, Contender]) -> dict[str, float]:
    calls = {}
    for name, contender in contenders.items():
        contender.seconds(2)
        calls[name] = max(2, round(SECONDS_A_ROUND / contender.seconds(2)))
    rounds = [
        {name: contender.seconds(calls[name]) for name, contender in contenders.items()}
        for _ in range(ROUNDS)
    ]
    return {name: statistics.median(each[name] for each in rounds) * 1e6 for name in contenders}


def measure(case: Case, queue: Any) -> dict[str, float]:
    tensors = [case.prepare(random_tensor(shape, case.dtype)) for shape in case.shapes]
    given = [*map(cupy.from_dlpack, tensors)] if case.casts else tensors
    contenders = ours(case.ours, given, queue) | peers(case, tensors)
    if case.unfused:
        contenders |= zip(UNFUSED, ours(case.unfused, given, queue).values(), strict=True)
    expected = results_of(next(contenders[peer] for peer in PEERS + UNFUSED if peer in contenders))
    for name, contender in contenders.items():
        check(case, name, results_of(contender), expected)
    # A copy reads and writes each of its bytes.
    words = sum(x.nbytes for x in tensors + expected) // 8
    contenders["copy"] = in_cuda(torch.clone, [random_tensor((words,), "float32")])
    return microseconds(contenders)


def ratios(times: dict[str, float]) -> list[str]:
    """How many times as fast as its fastest peer each of OURS is."""
    fastest = min(times.get(peer, inf) for peer in PEERS)
    return [f"{min(fastest, times.get(f'{name} unfused', inf)) / times[name]:.2f}" for name in OURS]


def host_microseconds(function: Callable[..., Any], dtype: str, queue: Any) -> dict[str, float]:
    """How long a repeated call on a 64×64 image keeps its caller."""
    image = random_tensor((64, 64), dtype)
    contenders = ours(function, [image], queue)
    contenders["CUDA on CuPy"] = in_cuda(function, [cupy.from_dlpack(image)])
    times = {}
    for name, contender in contenders.items():
        rounds = []
        for _ in range(3 * ROUNDS):
            contender.wait(contender.call())
            rounds.append(contender._replace(wait=id).seconds(200))
        times[name] = statistics.median(rounds) * 1e6
    return times


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main(wanted: list[str]) -> None:
    queue = nvidia_queue()
    versions = (f"{m.__name__} {m.__version__}" for m in (torch, cupy, jax))
    print(f"{torch.cuda.get_device_name()}; {', '.join(versions)}; times in µs\n")
    columns = (*OURS, "copy", *PEERS, *UNFUSED)
    print_row("case", *columns, *(f"fastest peer / {name}" for name in OURS))
    print_row("---", *["--:"] * len(columns + OURS))
    for case in CASES + gpu_rasters.CASES + gpu_chains.CASES:
        if not wanted or any(part in case.name for part in wanted):
            times = measure(case, queue)
            cells = (f"{times[name]:.0f}" if name in times else "" for name in columns)
            print_row(case.name, *cells, *ratios(times))
            torch.cuda.empty_cache()
            cupy.get_default_memory_pool().free_all_blocks()
    print("\nHost time of a repeated call on 64×64 (CUDA is on PyTorch):")
    for name, function, dtype in HOST_CALLS:
        times = host_microseconds(function, dtype, queue)
        print(f"  {name}:", ", ".join(f"{kind} {time:.1f}" for kind, time in times.items()))


if __name__ == "__main__":
    main(sys.argv[1:])
