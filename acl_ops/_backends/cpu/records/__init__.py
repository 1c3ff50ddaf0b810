"""The limits, enums and records that the planners share with the Cython code.

They are written here alone. The build turns each module into a .pxd of the same name, by
tools/write_pxd.py, and Cython converts a record to its struct when a driver receives it.

A field of type `int` is a Py_ssize_t, a `float` is a double, and a `bool` is a bint. The aliases
below give the other C types, and `Annotated[list[T], n]` or `Annotated[bytes, n]` is an array.
"""

from typing import Annotated

Address = Annotated[int, "size_t"]
CInt = Annotated[int, "int"]
Float32 = Annotated[float, "float"]
Int64 = Annotated[int, "int64_t"]
UInt64 = Annotated[int, "uint64_t"]
