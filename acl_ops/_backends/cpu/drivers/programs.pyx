"""The drivers, which walk an array's tiles and call kernels on them.

They are one module, so that the code that converts records to structs is built only once.
The parts share a namespace, and each may use those above it.
"""

from acl_ops._backends.cpu.drivers.scratch cimport SANITIZED
from acl_ops._backends.cpu.kernels.calls cimport Tap

include "programs/program.pxi"
include "programs/job.pxi"
include "programs/staging.pxi"
include "programs/axis.pxi"
include "programs/averaging.pxi"
include "programs/feeding.pxi"
include "programs/mapping.pxi"
include "programs/formula.pxi"
include "programs/sampling.pxi"
include "programs/series.pxi"
include "programs/resampling.pxi"
include "programs/stencil.pxi"
include "programs/onepass.pxi"
include "programs/pooling.pxi"
include "programs/whole.pxi"
include "programs/collecting.pxi"
include "programs/scattering.pxi"
include "programs/tiles.pxi"
include "programs/resizing.pxi"
include "programs/bands.pxi"

TAP_BYTES = sizeof(Tap)
# Poisoned bytes between scratch buffers, beyond what their alignment leaves.
GUARD_BYTES = 1024 if SANITIZED else 0
