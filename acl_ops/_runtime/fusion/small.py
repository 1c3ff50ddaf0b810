"""Small NumPy arrays, on which a function takes less time than it does to trace it.

The first call is still traced, so that it is refused just as a large one would be. Its steps then
run one by one, which gives the bits of the later calls, on which the function runs as it is.
"""

import numpy as np

from acl_ops._runtime.fusion.trace import Trace

#: Intermediates up to this size stay in L2, and the allocator has them without page faults.
_MOST_BYTES = 64 << 10


def is_small(trace: Trace) -> bool:
    inputs = [trace.values[x.number_in(trace)] for x in trace.captured.values()]
    if trace.is_labelled or not all(type(x) is np.ndarray for x in inputs):
        return False
    results = (form.operand for action, *_ in trace.records for form in action.results)
    return all(x.nbytes <= _MOST_BYTES for x in (*inputs, *results))
