"""Which back end runs a task, given where its arrays' memory is."""

from functools import cache
from typing import Any, Literal, NamedTuple

from acl_ops._backends import cpu, gpu
from acl_ops._core.errors import BackendError, warn_caller
from acl_ops._core.task import Task
from acl_ops._runtime.kind import type_name


class Memory(NamedTuple):
    """Where kernels can reach some arrays, or else why they must not."""

    place: Literal["host", "cuda"] | None = None
    obstacle: str = ""


HOST, CUDA = Memory("host"), Memory("cuda")
ROCM = Memory(obstacle="it is ROCm's, and the CUDA kernels need an NVIDIA GPU")


def choose(task: Task[Any], memory: Memory, forced: str | None, x: Any) -> str:
    """The back end for a task whose first input is `x`.

    Raises BackendError if a forced back end cannot run it.
    """
    if forced == "array_api":
        return forced
    if memory.place == "host":
        if forced == "cuda":
            raise BackendError(
                "backend='cuda' takes CuPy arrays and PyTorch CUDA tensors, got a host array; "
                "move it to the GPU or use backend='opencl'"
            )
        # While there are CPU kernels, even what they lack moves to no GPU unasked.
        backend = forced or ("opencl" if cpu.isa.current == "none" else "cpu")
        refusal = cpu.refusal(task) if backend == "cpu" else gpu.host_refusal(task)
    elif memory.place == "cuda" and forced in (None, "cuda"):
        backend, refusal = "cuda", gpu.cuda_refusal(task)
        if not forced and (missing := gpu.missing_cuda_extra()):
            _warn_once(missing)
    else:
        backend = "array_api"
        refusal = (
            f"backend={forced!r} cannot take this {type_name(x)}, since "
            f"{memory.obstacle or 'it is in the memory of a CUDA device'}; "
            "use backend=None or 'array_api'"
        )
    if refusal and forced:
        raise BackendError(refusal)
    return "array_api" if refusal else backend


@cache
def _warn_once(missing: str) -> None:
    warn_caller(
        f"CUDA arrays take the slower backend='array_api', since {missing}, or pass "
        "backend='array_api' to silence this warning"
    )
