"""A pytest plugin that runs SciPy's own tests under the patch."""

import scipy.ndimage
from scipy._lib._array_api import xp_capabilities_table

from acl_ops.ndimage import _patching, patch

patch()
# SciPy's tests look up which libraries each function takes.
for name in _patching.FUNCTIONS:
    patched = getattr(scipy.ndimage, name)
    xp_capabilities_table[patched] = xp_capabilities_table[patched.__wrapped__]
