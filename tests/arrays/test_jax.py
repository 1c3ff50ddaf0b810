"""JAX arrays: routes, and the types of JAX as it ships."""

import subprocess
import sys

import numpy as np
import pytest
import reference
import samples
from calls import CALLS, DISK
from compare import assert_equal
from targets.libraries import need

import acl_ops
from acl_ops import BackendError, pool2d
from acl_ops._backends import cpu

jax = need("jax")
jnp = jax.numpy


@pytest.fixture(autouse=True)
def _on_the_host():
    with jax.default_device(jax.devices("cpu")[0]):
        yield


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.name)
def test_the_kernels_read_and_write_jaxs_own_memory(call, monkeypatch):
    seen, run = [], cpu.run

    def spy(job, inputs, outs, *rest):
        seen.extend(x.ctypes.data for x in inputs + outs)
        return run(job, inputs, outs, *rest)

    monkeypatch.setattr(cpu, "run", spy)
    inputs = tuple(map(jnp.asarray, call.inputs((2, 9, 37))))
    with acl_ops.profile() as events:
        results = jax.tree.leaves(call(*inputs))
    assert (events[0].backend, events[0].copied_bytes) == ("cpu", 0)
    assert seen == [x.unsafe_buffer_pointer() for x in (*inputs, *results)]


@pytest.mark.parametrize("wrap", [lambda function: function, jax.jit], ids=["eager", "jit"])
def test_sums_wrap_at_32_bits_but_averages_do_not(wrap):
    x = jnp.full((2, 2), 2**31 - 1, jnp.int32)
    assert_equal(wrap(lambda x: pool2d(x, 2, mode="sum"))(x), np.int32([[-4]]))
    assert_equal(wrap(lambda x: pool2d(x, 2, mode="avg"))(x), np.float32([[2**31]]))
    assert_equal(wrap(lambda x: pool2d(x, 2, mode="avg", dtype="int32"))(x), x[:1, :1])


def test_small_negative_integers_do_not_cancel_in_long_sums():
    x = jnp.full((1000, 1000), -1, jnp.int32)
    assert_equal(pool2d(x, "global", mode="avg", backend="array_api"), np.float32([[-1]]))


@pytest.mark.parametrize("weights", [np.ones(4), np.ones((3, 3)), 1 - np.eye(2)])
def test_equal_weights_under_jit_do_not_overflow_the_mean(weights):
    x = np.full((9, 20), 3.3e38, np.float32)
    mean = jax.jit(lambda x: acl_ops.correlate(x, weights, normalize=True))
    np.testing.assert_allclose(mean(x), x, rtol=1e-6)


def test_what_32_bits_cannot_hold_is_refused():
    def shape_of(plane, **options):
        return jax.eval_shape(
            lambda x: pool2d(x, "global", **options), jax.ShapeDtypeStruct(plane, "uint8")
        )

    assert shape_of((2**15, 2**16), return_indices=True).indices.dtype == np.int32
    with pytest.raises(ValueError, match="64-bit"):
        shape_of((2**15 + 1, 2**16), return_indices=True)
    with pytest.raises(BackendError, match="32-bit integers"):
        shape_of((2**15, 2**16), mode="avg", backend="array_api")


def test_plans_report_the_narrow_types():
    plan = acl_ops.plan(pool2d, jnp.zeros((4, 4)), 2, return_indices=True)
    assert [spec.dtype for spec in plan.outputs] == [np.float32, np.int32]
    assert plan(np.zeros((4, 4), np.float32)).indices.dtype == np.int64


def test_out_and_unreachable_back_ends_are_refused():
    x = jnp.zeros((4, 4))
    for out in (x, np.zeros((4, 4), np.float32)):
        with pytest.raises(TypeError, match="immutable"):
            acl_ops.floor(x, out=out)
    with pytest.raises(BackendError, match="traced"):
        jax.jit(lambda x: acl_ops.floor(x, backend="cpu"))(x)
    with pytest.raises(TypeError, match="dtype key"):
        acl_ops.floor(jax.random.key(0))


def test_a_tracer_may_meet_constants_and_scalars():
    x = samples.values((4, 4), "float32")
    constant = jnp.asarray(x)
    result = jax.jit(lambda y: acl_ops.logical_and(pool2d(constant, 2), acl_ops.magnitude(y, 0.0)))
    assert_equal(result(jnp.eye(2)), np.logical_and(reference.pool2d(x, 2), np.eye(2)))


SEVERAL_DEVICES = """
import jax, numpy as np, pytest, acl_ops
jax.config.update("jax_num_cpu_devices", 2)
first, second = devices = jax.devices("cpu")
x = np.arange(64, dtype=np.float32).reshape(4, 4, 4)

assert acl_ops.pool2d(jax.device_put(x, second), 2).devices() == {second}
assert not acl_ops.pool2d(jax.numpy.asarray(x), 2).committed
with pytest.raises(TypeError, match="move it"):
    acl_ops.magnitude(jax.device_put(x, first), jax.device_put(x, second))

mesh = jax.sharding.Mesh(np.array(devices), ("batch",))
spread = jax.device_put(x, jax.NamedSharding(mesh, jax.P("batch")))
result = acl_ops.pool2d(spread, 3, stride=1, padding=1)
assert result.devices() == set(devices)
assert (np.asarray(result) == acl_ops.dilate3x3(x)).all()
"""


def test_results_stay_on_the_inputs_devices():
    subprocess.run([sys.executable, "-P", "-c", SEVERAL_DEVICES], check=True)


@pytest.mark.parametrize("has_64_bits", [False, True])
def test_a_quantile_under_jit_finds_its_cells_though_their_rank_overflows_32_bits(has_64_bits):
    """The denominator of this `q` has 30 bits."""
    options = {"window": DISK, "mode": "quantile", "q": 0.7310585786300049, "nodata": 1}
    options |= {"dtype": "int32", "backend": "array_api"}
    x, before = samples.values((7, 9), "int32"), jax.config.jax_enable_x64
    x[::3, ::2] = 1
    jax.config.update("jax_enable_x64", has_64_bits)
    try:
        result = jax.jit(lambda x: acl_ops.focal(x, **options))(x)
    finally:
        jax.config.update("jax_enable_x64", before)
    del options["backend"]
    assert_equal(result, reference.focal(x, **options))
