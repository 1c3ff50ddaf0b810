"""The rules of the architecture in doc/contributing.md, checked on the Python sources."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[2]
LAYERS = ["_core", "_backends", "_runtime", "_ops"]
TREES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text("utf-8")
    )
    for path in (ROOT / "acl_ops").rglob("*.py")
}


def imports_of(module):
    """Those inside functions too."""
    found = set()
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.ImportFrom):
            for name in (f"{node.module}.{alias.name}" for alias in node.names):
                found.add(name if name in TREES else node.module)
        elif isinstance(node, ast.Import):
            found.update(alias.name for alias in node.names)
    return found & TREES.keys() - {module}


GRAPH = {module: imports_of(module) for module in TREES}


def test_no_files_import_each_other_in_a_circle():
    assert len(list(TopologicalSorter(GRAPH).static_order())) == len(TREES) > 50


def test_imports_point_down_the_layers():
    def layer(module):
        return next((n for n, name in enumerate(LAYERS) if f".{name}" in module), len(LAYERS))

    assert not [(a, b) for a in GRAPH for b in GRAPH[a] if layer(b) > layer(a)]


def test_only_its_own_function_knows_an_operator_that_is_made_of_primitives():
    composites = {name for name in TREES if name.startswith("acl_ops._core.ops.")}
    composites.remove("acl_ops._core.ops.fused")
    knowing = {a for a in GRAPH if GRAPH[a] & composites}
    # These have a quicker way with one of them, or say what it does to a mask or a packing.
    assert {name for name in knowing if not name.startswith("acl_ops._ops.")} == {
        "acl_ops._backends.array_api",
        "acl_ops._backends.array_api.aten",
        "acl_ops._backends.array_api.resample",
        "acl_ops._backends.cpu.planning.operators",
        "acl_ops._backends.cpu.planning.weighted.resample",
        "acl_ops._core.masks",
        "acl_ops._runtime.wrappers.xarray.packing",
    }
