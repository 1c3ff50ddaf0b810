"""A piece of a task, such as Dask makes, keeps its own windows under a library's transforms."""

import numpy as np
import samples
from compare import assert_equal
from internals import task_for
from targets.libraries import need

import acl_ops
from acl_ops._core import pieces
from acl_ops._runtime.kind import Policy
from acl_ops._runtime.selection import select

X, OPTIONS = samples.values((12, 12), "float32"), {"kernel_size": 3, "stride": 2, "padding": 1}


def middle(x):
    task = task_for(acl_ops.pool2d, X, **OPTIONS)
    stretches = [pieces.with_halo(window, None, range(2, 5)) for window in task.windows]
    x = pieces.crop(x, (0, 1), [stretch.cells for stretch in stretches])
    piece = pieces.cut(task, stretches, [x.shape])
    return select([x]).run(piece.task, (x,), None, Policy(None))[0]


def test_under_autograd():
    result = middle(need("torch").tensor(X, requires_grad=True))
    assert result.requires_grad
    assert_equal(result.detach().numpy(), acl_ops.pool2d(X, **OPTIONS)[2:5, 2:5])


def test_under_jit():
    assert_equal(np.asarray(need("jax").jit(middle)(X)), acl_ops.pool2d(X, **OPTIONS)[2:5, 2:5])
