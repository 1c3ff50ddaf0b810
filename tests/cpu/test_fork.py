"""A child that is forked while another thread is inside a call inherits no lock of ours held."""

import os
from pathlib import Path

import pytest
from processes import run_python
from targets.libraries import need

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"),
    pytest.mark.uninstrumented,
]

PRELUDE = """
import faulthandler, os, signal, sys, threading, time
import acl_ops, numpy as np
faulthandler.dump_traceback_later(200, exit=True)

def fork_amid(call, is_place, then=lambda: None):
    # Another thread pauses in the first such frame of the call, and the child repeats the call.
    paused = threading.Event()
    def pause(frame, event, argument):
        if event == "call" and is_place(frame):
            sys.setprofile(None)
            paused.set()
            time.sleep(0.3)
            then()
    thread = threading.Thread(target=lambda: (sys.setprofile(pause), call()))
    thread.start()
    assert paused.wait(100)
    if not (child := os.fork()):
        signal.alarm(60)
        call()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    thread.join()

def is_import_of(package):
    return lambda f: f.f_code.co_name == "<module>" and f.f_globals["__name__"].startswith(package)
"""


@pytest.mark.parametrize("backend", ["cpu", "array_api"])
def test_a_fork_while_a_cached_property_is_computed(backend):
    run_python(f"""{PRELUDE}
def is_cached_property(frame):
    caller = frame.f_back
    return caller.f_code.co_name == "__get__" and "acl_ops" in frame.f_globals["__name__"]
call = lambda: acl_ops.pool2d(np.eye(9), 3, mode="median", nodata=0, backend={backend!r})
fork_amid(call, is_cached_property)
""")


@pytest.mark.parametrize(
    ("call", "package"),
    [
        ("pool2d(np.eye(9), 3)", "_backends.cpu.planning"),
        ("pool2d(np.eye(9), 3, backend='array_api')", "_backends.array_api"),
        ("pool2d(np.ma.array(np.eye(9)), 3)", "_runtime.wrappers.masked"),
        ("fuse(acl_ops.floor)(np.eye(9))", "_runtime.fusion"),
    ],
)
def test_a_fork_while_a_first_call_imports(call, package):
    run_python(f"{PRELUDE}fork_amid(lambda: acl_ops.{call}, is_import_of('acl_ops.{package}'))")


def test_a_fork_while_another_library_is_imported_and_logs():
    need("pyopencl")
    run_python(f"""{PRELUDE}
import logging
fork_amid(acl_ops.config, is_import_of("pyopencl"), then=lambda: logging.getLogger("any"))
""")


def test_no_source_uses_the_cached_property_that_locks():
    sources = [
        path.read_text("utf-8") for path in Path(__file__).parents[2].glob("acl_ops/**/*.py")
    ]
    lines = [line for text in sources for line in text.splitlines() if "cached_property" in line]
    assert lines and not [line for line in lines if "functools" in line]
