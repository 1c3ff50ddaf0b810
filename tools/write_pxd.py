#!/usr/bin/env python3
"""Prints the Cython declarations of a module of acl_ops/_backends/cpu/records.

Constants become an anonymous enum, an IntEnum an enum, and a record a struct, or a union if it is
not `total`. The module is parsed and not imported, as the package is not built yet.
"""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path

BUILTIN_TYPES = {"bool": "bint", "bytes": "uint8_t", "float": "double", "int": "Py_ssize_t"}


def parse(path: Path) -> list[ast.stmt]:
    return ast.parse(path.read_text("utf-8")).body


def aliases_in(package: Path) -> dict[str, str]:
    """The C type of each `Name = Annotated[int, "type"]` in the package's __init__.py."""
    return {
        ast.unparse(node.targets[0]): node.value.slice.elts[1].value
        for node in parse(package / "__init__.py")
        if isinstance(node, ast.Assign)
    }


def field(name: str, annotation: ast.expr, types: dict[str, str]) -> str:
    if isinstance(annotation, ast.Name):
        return f"{types.get(annotation.id, annotation.id)} {name}"
    held, note = annotation.slice.elts
    if isinstance(note, ast.Constant) and isinstance(note.value, str):
        return f"{note.value} {name}"
    element = held.slice if isinstance(held, ast.Subscript) else held
    return field(f"{name}[<int>{ast.unparse(note)}]", element, types)


def declarations(module: list[ast.stmt], types: dict[str, str]) -> Iterator[str]:
    yield "from libc.stdint cimport int64_t, uint8_t, uint64_t"
    for node in module:
        if isinstance(node, ast.ImportFrom) and ".records." in node.module:
            yield ast.unparse(node).replace(" import ", " cimport ")
    yield "cdef enum:"
    for node in module:
        if isinstance(node, ast.Assign) and node.targets[0].id.isupper():
            yield f"    {ast.unparse(node)}"
    for node in module:
        if not isinstance(node, ast.ClassDef):
            continue
        if node.bases[0].id == "IntEnum":
            yield f"cdef enum {node.name}:"
        else:
            yield f"cdef {'union' if node.keywords else 'struct'} {node.name}:"
        for member in node.body:
            if isinstance(member, ast.Assign):
                yield f"    {ast.unparse(member)}"
            elif isinstance(member, ast.AnnAssign):
                yield f"    {field(member.target.id, member.annotation, types)}"


if __name__ == "__main__":
    source = Path(sys.argv[1])
    print(*declarations(parse(source), BUILTIN_TYPES | aliases_in(source.parent)), sep="\n")
