"""Signals are handled during a long call, and an exception from a handler ends it."""

import os

import pytest
from processes import run_python

pytestmark = pytest.mark.uninstrumented

PRELUDE = """
import signal, threading, time
def noise(shape, dtype):
    return np.random.default_rng(0).integers(0, 250, shape, np.uint8).astype(dtype)
def endless(shape, dtype):
    return np.broadcast_to(noise(shape[-1], dtype), shape)
def press_ctrl_c():
    while True:
        time.sleep(0.02)
        signal.raise_signal(signal.SIGINT)

def within_a_call(action):
    # Only compiled code that looks for signals runs the handler thrice at one instruction.
    places = []
    def handler(number, frame):
        places.append((frame, frame.f_lasti))
        if "acl_ops" in frame.f_code.co_filename and places[-3:] == places[-1:] * 3:
            signal.signal(signal.SIGINT, lambda *ignored: None)
            action()
    signal.signal(signal.SIGINT, handler)
def interrupt():
    raise KeyboardInterrupt

small = noise((1500, 1500), "f4")
expected = acl_ops.dilate3x3(small)
signal.signal(signal.SIGINT, lambda *ignored: None)
threading.Thread(target=press_ctrl_c, daemon=True).start()
"""

#: Each takes seconds at least. All but the first two spend them in a single tile.
LONG_CALLS = {
    "tiles": "pool2d(endless((10**4, 4000, 4000), 'f4'), 400, mode='avg')",
    "whole planes": "pool2d(endless((10**7, 10**5), 'u1'), 'global')",
    "one tall window": "pool2d(endless((2 * 10**9, 64), 'f4'), (2 * 10**9, 2), mode='sum')",
    "chunks of a window": "pool2d(endless((10**6, 10**5), 'f4'), 'global', mode='std')",
    "wide median": "pool2d(noise((2000, 2000), 'f4'), 1001, stride=1, mode='median')",
    "wide majority": "pool2d(noise((2000, 2000), 'u1'), 1001, stride=1, mode='majority')",
    "median of chunks": "pool2d(endless((10**6, 10**5), 'u1'), 'global', mode='median')",
    "sorted majority": "pool2d(np.random.default_rng(0).random((5000, 5000), 'f4'), 'global', "
    "mode='majority')",
    "footprint": "dilate(noise((900, 900), 'f8'), noise((501, 501), 'u1') % 2 == 0)",
}


def run_interrupted(call, threads, setup=""):
    run_python(
        f"""{setup}{PRELUDE}
acl_ops.set_num_threads({threads})
within_a_call(interrupt)
try:
    {call}
except KeyboardInterrupt:
    with acl_ops.profile() as events:
        assert (acl_ops.dilate3x3(small) == expected).all()
    assert events[0].threads == {threads}
else:
    raise AssertionError("the call ran to its end")
"""
    )


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("name", LONG_CALLS)
def test_ctrl_c_ends_a_call_and_leaves_the_pool_usable(name, threads):
    run_interrupted(f"acl_ops.{LONG_CALLS[name]}", threads)


@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_ends_a_fused_chain(threads):
    setup = """import acl_ops, numpy as np
@acl_ops.fuse
def chain(x):
    for _ in range(20):
        x = acl_ops.dilate3x3(x) * 0.5
    return acl_ops.pool2d(x, 16)
"""
    run_interrupted("chain(endless((10**6, 8000), 'f4'))", threads, setup)


def test_a_handler_that_returns_may_make_calls_and_changes_no_result():
    run_python(
        PRELUDE
        + """
acl_ops.set_num_threads(3)
x, inner, rows = noise(4000, "u1"), [], 4000
within_a_call(lambda: inner.append(acl_ops.dilate3x3(small)))
while not inner:
    rows *= 2
    sums = acl_ops.pool2d(np.broadcast_to(x, (rows, 4000)), (1000, 1), mode="sum")
    assert (sums == 1000 * x.astype(int)).all()
assert (inner[0] == expected).all()
"""
    )


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_that_a_handler_forks_gets_an_error_rather_than_half_a_result():
    run_python(
        PRELUDE
        + f"""
import os
def fork():
    if child := os.fork():
        os._exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
acl_ops.set_num_threads(3)
within_a_call(fork)
try:
    acl_ops.{LONG_CALLS["tiles"]}
except RuntimeError as error:
    assert "forked" in str(error) and (acl_ops.dilate3x3(small) == expected).all()
else:
    raise AssertionError("the call ran to its end")
"""
    )
