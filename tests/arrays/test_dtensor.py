"""PyTorch's DTensors, on two processes."""

import sys

import pytest
from processes import run_python
from targets.libraries import need

SCRIPT = """
import os
from functools import partial

import acl_ops
import torch
import torch.distributed as dist
from torch.distributed.tensor import Replicate, Shard, distribute_tensor, init_device_mesh

FILTER = {"kernel_size": 3, "stride": 1, "padding": 1}
FUNCTIONS = [
    partial(acl_ops.pool2d, **FILTER, mode="avg"),
    partial(acl_ops.pool2d, **FILTER, mode="median", border="reflect"),
    partial(acl_ops.pool2d, **FILTER, mode="std", backend="array_api"),
    lambda x: torch.add(*acl_ops.pool2d(x, 2, return_indices=True, backend="cpu")),
    lambda x: acl_ops.magnitude(*acl_ops.sobel3x3(x)),
    lambda x: acl_ops.phase(x, 2.0),
    acl_ops.floor,
]

child = os.fork()
store = "file://" + os.path.abspath("store")
dist.init_process_group("gloo", store, rank=int(not child), world_size=2)
mesh = init_device_mesh("cpu", (2,))
torch.manual_seed(0)
x = torch.randn(3, 7, 10, requires_grad=True)  # Two processes share 3 planes unevenly.
for placement in Shard(0), Shard(2), Replicate():
    for function in FUNCTIONS:
        spread = distribute_tensor(x.detach(), mesh, [placement]).requires_grad_()
        result, expected = function(spread), function(x)
        assert placement != Shard(0) or result.placements == (Shard(0),)
        torch.testing.assert_close(result.full_tensor(), expected)
        (slopes,) = torch.autograd.grad(result.full_tensor().square().sum(), spread)
        (wanted,) = torch.autograd.grad(expected.square().sum(), x)
        torch.testing.assert_close(slopes.full_tensor(), wanted, rtol=1e-4, atol=1e-3)
assert acl_ops.plan(acl_ops.pool2d, spread, 2).backend == "cpu"
dist.destroy_process_group()
assert not child or os.waitpid(child, 0)[1] == 0
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork, and the loopback device's name")
def test_values_and_gradients_are_those_of_the_whole_tensor(tmp_path):
    need("torch")
    run_python(SCRIPT, cwd=tmp_path, OMP_NUM_THREADS="1", GLOO_SOCKET_IFNAME="lo")
