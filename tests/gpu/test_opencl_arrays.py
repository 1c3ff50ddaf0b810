"""What pyopencl arrays need: queues, events, allocators, and programs that are built once."""

from concurrent.futures import ThreadPoolExecutor
from ctypes import c_uint8
from threading import Semaphore, Timer

import numpy as np
import pytest
import reference
import samples
from calls import CALLS
from compare import assert_equal
from processes import run_python
from targets.base import missing

import acl_ops
from acl_ops import ndimage

try:
    import pyopencl as cl
    import pyopencl.tools
    from pyopencl.array import Array, to_device

    from acl_ops._backends.gpu.runtimes import opencl
except ImportError:
    missing("pyopencl is not installed")

IMAGE = samples.values((40, 48), "uint8")


@pytest.fixture
def unordered_queue(queue):
    flag = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    if not queue.device.queue_properties & flag:
        pytest.skip("the device has no out-of-order queues")
    return cl.CommandQueue(queue.context, properties=flag)


def test_a_chain_stays_on_the_queue_and_copies_nothing(queue):
    with acl_ops.profile() as events:
        result = acl_ops.magnitude(*acl_ops.sobel3x3(acl_ops.dilate3x3(to_device(queue, IMAGE))))
    assert isinstance(result, Array)
    assert result.queue is queue
    assert [(event.backend, event.copied_bytes) for event in events] == [("opencl", 0)] * 3
    assert all(event.seconds > 0 for event in events)
    expected = np.hypot(*reference.sobel3x3(reference.dilate3x3(IMAGE)))
    np.testing.assert_allclose(result.get(), expected, rtol=1e-6)


@pytest.mark.parametrize("dtype", ["bool", "int32"])
def test_a_binary_filter_fills_an_output_though_pyopencl_copies_no_bools(queue, dtype):
    x = (IMAGE % 16 == 0).astype(np.uint8)
    output = to_device(queue, np.ones(x.shape, dtype))
    ndimage.binary_dilation(to_device(queue, x), np.ones((3, 3)), output=output)
    assert_equal(output.get(), reference.dilate3x3(x).astype(dtype))


def test_a_queue_that_does_not_profile_gives_no_time(queue):
    with acl_ops.profile() as events:
        acl_ops.dilate3x3(to_device(cl.CommandQueue(queue.context), IMAGE))
    assert events[0].seconds is None


@pytest.mark.parametrize("which", ["queue", "unordered_queue"])
def test_calls_return_while_their_input_is_still_to_come(request, which):
    queue = request.getfixturevalue(which)
    x, late = to_device(queue, np.zeros_like(IMAGE)), to_device(queue, IMAGE)
    result, gate = to_device(queue, IMAGE), cl.UserEvent(queue.context)
    x.add_event(cl.enqueue_copy(queue, x.data, late.data, wait_for=[gate]))
    try:
        # More calls than pyopencl keeps events for without waiting.
        for _ in range(20):
            acl_ops.erode3x3(x, iterations=7, out=result)
        acl_ops.logical_not(late, out=x.view(bool))
    finally:
        gate.set_status(cl.command_execution_status.COMPLETE)
    assert_equal(result.get(), reference.erode3x3(IMAGE, iterations=7))


def test_a_call_does_not_wait_for_a_transfer_from_the_host(queue):
    x, gate = to_device(queue, np.zeros_like(IMAGE)), cl.UserEvent(queue.context)
    acl_ops.dilate3x3(x, out=x).finish()
    x.add_event(cl.enqueue_copy(queue, x.data, IMAGE, is_blocking=False, wait_for=[gate]))
    # A call that does wait would otherwise hang.
    rescue = Timer(20, gate.set_status, [cl.command_execution_status.COMPLETE])
    rescue.start()
    acl_ops.dilate3x3(x, out=x)
    rescue.cancel()
    assert gate.command_execution_status != cl.command_execution_status.COMPLETE
    gate.set_status(cl.command_execution_status.COMPLETE)
    assert_equal(x.get(), reference.dilate3x3(IMAGE))
    assert len(acl_ops.dilate3x3(x, out=x).events) == 1


def test_a_queue_is_flushed_only_if_another_waits_for_it(queue, monkeypatch):
    other, flushed = cl.CommandQueue(queue.context), []
    monkeypatch.setattr(cl.CommandQueue, "flush", lambda queue: flushed.append(queue))
    x = acl_ops.dilate3x3(acl_ops.dilate3x3(to_device(queue, IMAGE)))
    assert flushed == []
    result = acl_ops.dilate3x3(x.with_queue(other))
    assert flushed == [queue]
    acl_ops.dilate3x3(result, out=Array(queue, x.shape, x.dtype))
    assert flushed == [queue, other]


@pytest.mark.parametrize(
    "call",
    [pytest.param(c, id=c.name, marks=[pytest.mark.slow] * (c.name != "global")) for c in CALLS],
)
def test_a_kernel_that_allows_smaller_groups_than_its_device(queue, call, monkeypatch):
    groups, enqueue = set(), opencl._enqueue

    def recording(queue, kernel, size, group, *rest):
        groups.add(group)
        return enqueue(queue, kernel, size, group, *rest)

    monkeypatch.setattr(opencl, "_enqueue", recording)
    monkeypatch.setattr(cl.Kernel, "get_work_group_info", lambda *_: 96)
    fresh, inputs = cl.CommandQueue(cl.Context([queue.device])), call.inputs((2, 21, 67))
    actual = call(*(to_device(fresh, x) for x in inputs))
    expected = call(*inputs, backend="array_api")
    if isinstance(actual, tuple):
        actual, expected = actual[0], expected[0]
    np.testing.assert_allclose(actual.get(), expected, rtol=1e-5, atol=1e-3)
    assert groups == {(64,)}


def test_results_come_from_the_input_s_allocator(queue):
    pool = cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue))
    x = to_device(queue, IMAGE, allocator=pool)
    result = acl_ops.dilate3x3(x)
    assert result.allocator is pool
    assert pool.active_blocks == 2
    assert_equal(acl_ops.dilate3x3(x, out=x).get(), result.get())


def test_shared_virtual_memory_in_turn_with_buffers(queue):
    if not cl.characterize.has_coarse_grain_buffer_svm(queue.device):
        pytest.skip("the device has no shared virtual memory")
    expected = reference.dilate3x3(IMAGE[:-1])
    for allocator in [None, cl.tools.SVMAllocator(queue.context, queue=queue)] * 50:
        x = to_device(queue, IMAGE, allocator=allocator)
        acl_ops.dilate3x3(x[:-1], out=x[1:])
        assert_equal(x.get()[1:], expected)
        del x


def test_shared_virtual_memory_without_a_queue_outlives_the_kernels(queue):
    if not cl.characterize.has_coarse_grain_buffer_svm(queue.device):
        pytest.skip("the device has no shared virtual memory")
    allocate, held, freed = cl.tools.SVMAllocator(queue.context), [], Semaphore(0)

    class Memory(cl.SVM):
        def __del__(self):
            freed.release()

    def allocator(nbytes):
        held.append(allocate(nbytes))
        return Memory(np.ctypeslib.as_array((c_uint8 * nbytes).from_address(held[-1].svm_ptr)))

    x, gate = to_device(queue, IMAGE, allocator=allocator), cl.UserEvent(queue.context)
    x.add_event(gate)
    result = acl_ops.pool2d(acl_ops.dilate3x3(x), 31, stride=1)
    is_freed_early = freed.acquire(timeout=0.1)
    gate.set_status(cl.command_execution_status.COMPLETE)
    assert_equal(result.get(), reference.pool2d(reference.dilate3x3(IMAGE), 31, stride=1))
    assert not is_freed_early
    # All but the input and the result: the dilated image, and the pooling's scratch.
    assert len(held) > 3 and all(freed.acquire(timeout=60) for _ in held[2:])


def test_exit_while_a_kernel_uses_shared_virtual_memory_without_a_queue(queue):
    if not cl.characterize.has_coarse_grain_buffer_svm(queue.device):
        pytest.skip("the device has no shared virtual memory")
    run_python(f"""
        import pyopencl as cl, pyopencl.array, pyopencl.tools
        devices = [device for each in cl.get_platforms() for device in each.get_devices()]
        device = next(device for device in devices if device.name == {queue.device.name!r})
        queue = cl.CommandQueue(cl.Context([device]))
        image = np.random.default_rng(0).random((300, 300), np.float32)
        x = cl.array.to_device(queue, image, allocator=cl.tools.SVMAllocator(queue.context))
        assert (acl_ops.pool2d(x, 31, stride=1).get() == acl_ops.pool2d(image, 31, stride=1)).all()
        acl_ops.pool2d(x, 31, stride=1)
    """)


def test_an_out_in_a_sub_buffer_of_the_input(queue):
    image = samples.values((64, 256), "uint8")
    x = to_device(queue, image)
    out = Array(queue, (60, 256), "uint8", data=x.data.get_sub_region(1024, 60 * 256))
    assert_equal(acl_ops.dilate3x3(x[:60], out=out).get(), reference.dilate3x3(image[:60]))


def test_results_are_in_c_or_fortran_order(queue):
    x = to_device(queue, samples.values((3, 4, 5), "float32"))
    assert acl_ops.floor(x.transpose((2, 1, 0))).flags.f_contiguous
    assert acl_ops.floor(x.transpose((1, 2, 0))).flags.c_contiguous


# A resampling's kernel follows the ratio of its sizes, as doc/gpu.md says.
@pytest.mark.parametrize(
    "call", [c for c in CALLS if "size" not in c.options], ids=lambda c: c.name
)
def test_a_new_size_builds_nothing(queue, call, monkeypatch):
    call(*(to_device(queue, x) for x in call.inputs((2, 9, 37))))
    monkeypatch.setattr(cl, "Program", None)
    for shape in (2, 32, 64), (1, 2, 3), (5, 301, 203):
        inputs = call.inputs(shape)
        actual = call(*(to_device(queue, x) for x in inputs))
        expected = call(*inputs, backend="array_api")
        if isinstance(actual, tuple):
            actual, expected = actual[0], expected[0]
        np.testing.assert_allclose(actual.get(), expected, rtol=1e-5, atol=1e-3)


def test_threads_share_kernels_but_not_arguments(queue):
    images = [samples.values((40, 48), "uint8", seed) for seed in range(8)]

    def work(image):
        x = to_device(cl.CommandQueue(queue.context), image)
        results = [acl_ops.dilate3x3(x) for _ in range(50)]
        return [result.get() for result in results] + [acl_ops.dilate3x3(image, backend="opencl")]

    with ThreadPoolExecutor(8) as pool:
        for image, results in zip(images, pool.map(work, images), strict=True):
            assert (np.array(results) == reference.dilate3x3(image)).all()


def test_refusals_leave_out_untouched(queue):
    x, out = to_device(queue, IMAGE), to_device(queue, IMAGE)
    elsewhere = to_device(cl.CommandQueue(cl.Context([queue.device])), IMAGE)
    frozen = cl.Buffer(queue.context, cl.mem_flags.READ_ONLY, IMAGE.nbytes)
    with pytest.raises(ValueError, match="with_queue"):
        acl_ops.floor(x.with_queue(None), out=out)
    with pytest.raises(acl_ops.BackendError, match="cannot reach"):
        acl_ops.floor(x, out=out, backend="cpu")
    with pytest.raises(TypeError, match="another OpenCL context"):
        acl_ops.dilate3x3(elsewhere, out=out)
    with pytest.raises(TypeError, match="another OpenCL context"):
        acl_ops.logical_or(x, elsewhere)
    with pytest.raises(TypeError, match="pyopencl array"):
        acl_ops.floor(x, out=IMAGE.copy())
    with pytest.raises(ValueError, match="read-only"):
        acl_ops.floor(x, out=Array(queue, x.shape, x.dtype, data=frozen))
    with pytest.raises(ValueError, match="overlaps itself"):
        acl_ops.floor(x, out=Array(queue, x.shape, x.dtype, data=out.data, strides=(1, 1)))
    with pytest.raises(ValueError, match="overlap"):
        acl_ops.sobel3x3(x[:, :24], out=(out.view("int16"), out.view("int16")))
    assert_equal(out.get(), IMAGE)


def test_a_result_larger_than_any_buffer_is_a_backend_error(queue):
    one = to_device(queue, np.zeros(1, np.float32))
    x = Array(queue, (queue.device.global_mem_size,), one.dtype, data=one.data, strides=(0,))
    with pytest.raises(acl_ops.BackendError, match="no room"):
        acl_ops.floor(x)
