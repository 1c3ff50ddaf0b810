"""The text of a program: one specialisation of some kernel files, for OpenCL or CUDA."""

from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

#: The name that kernels/common/dtypes.h gives each dtype.
TAGS = {"bool": "b8", "bfloat16": "bf16", "float16": "f16", "float32": "f32", "float64": "f64"}
TAGS |= {f"{u}int{bits}": f"{u or 'i'}{bits}" for bits in (8, 16, 32, 64) for u in ("", "u")}

#: The macros that specialise a program, by name.
Defines = dict[str, int | str]

#: The headers that every program includes.
_SHARED = ("common/instructions.h", "common/dtypes.h", "common/memory.h")


class Specialisation(NamedTuple):
    """A program: some kernel files, and the macros that they are compiled with.

    Array sizes are no part of it, so one program serves many shapes.
    """

    #: Paths within the folder `kernels`, in the order in which they are included.
    files: tuple[str, ...]
    defines: tuple[tuple[str, int | str], ...]
    #: The C declarations of `Parameters`, which each kernel takes.
    structs: str
    #: Whether indices have 64 bits.
    wide: bool
    #: How many arrays each kernel reads, and how many it writes.
    inputs: int
    outputs: int
    #: Generated code that follows the files.
    text: str = ""

    @property
    def needs_doubles(self) -> bool:
        return any(value == TAGS["float64"] for _, value in self.defines)

    def source(self, prelude: str, compute_capability: int, rounded_sqrt: bool) -> str:
        """The program's whole source, after the `prelude` that adapts it to OpenCL or CUDA.

        `compute_capability` is 0 except on NVIDIA's GPUs. `rounded_sqrt` says whether the device
        rounds a float32 square root correctly.
        """
        defines = dict(self.defines)
        defines |= {"DOUBLES": self.needs_doubles, "ROUNDED_SQRT": rounded_sqrt}
        defines |= {"PTX": compute_capability, "INPUTS": self.inputs, "OUTPUTS": self.outputs}
        for side, count in ("INPUT", self.inputs), ("OUTPUT", self.outputs):
            defines[f"EACH_{side}(DO)"] = " ".join(f"DO({number})" for number in range(count))
        signed, unsigned = ("Long", "ULong") if self.wide else ("int", "uint")
        return "\n".join(
            [
                *(f"#define {name} {_spelled(value)}" for name, value in defines.items()),
                _read(prelude),
                f"typedef {signed} Index;\ntypedef {unsigned} UIndex;",
                self.structs,
                *map(_read, _SHARED + self.files),
                self.text,
            ]
        )


def literal(value: float, dtype: str) -> str:
    """The C literal of a float32 or a float64, exact to the last bit."""
    return float(value).hex() + ("f" if dtype == "float32" else "")


def declare(parameters: Any) -> str:
    """C structs that mirror nested named tuples, so that the two cannot drift apart.

    An integer becomes an `Index`, and bytes become words of 32 bits.
    """
    return "\n".join(dict.fromkeys(_structs(parameters, "Parameters")))


def _structs(record: Any, name: str) -> Iterator[str]:
    members = []
    for field, value in record._asdict().items():
        if isinstance(value, bytes):
            members.append(f"uint {field}[{len(value) // 4}];")
            continue
        is_array = isinstance(value, list)
        sample = value[0] if is_array else value
        kind = "Index" if isinstance(sample, int) else type(sample).__name__
        if kind != "Index":
            yield from _structs(sample, kind)
        members.append(f"{kind} {field}[{len(value)}];" if is_array else f"{kind} {field};")
    yield f"typedef struct {{ {' '.join(members)} }} {name};"


def _spelled(value: int | str) -> str:
    return value if isinstance(value, str) else str(int(value))


@cache
def _read(name: str) -> str:
    folder, file = name.split("/")
    path = files("acl_ops._backends.gpu") / "kernels" / folder / file
    return f'#line 1 "{name}"\n' + path.read_text()
