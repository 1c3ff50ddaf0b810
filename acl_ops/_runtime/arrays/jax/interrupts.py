"""Ctrl-C while a compiled JAX program calls back into Python.

XLA calls back on the thread that started the program, so signal handlers run inside the callback.
Whatever they raise there stops the program, but reaches its caller as an error of XLA's own.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

from acl_ops._backends.cpu import isa

if isa.USABLE:
    from acl_ops._backends.cpu.drivers.interrupts import call_noting_interrupts


def interruptible(callback: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a callback as XLA calls it, so that KeyboardInterrupt reaches the program's caller."""
    return partial(call_noting_interrupts, _raise_in_caller, callback) if isa.USABLE else callback


def _raise_in_caller(interrupt: BaseException) -> None:
    """Have `interrupt` replace XLA's error in the frame that started the program.

    Only a trace function runs before that frame's `except` clauses are tried. Python stops
    tracing as soon as one raises.
    """

    def replace_error(*event: Any) -> NoReturn:
        raise interrupt

    if caller := sys._getframe().f_back:
        caller.f_trace = replace_error
        sys.settrace(lambda *event: None)
