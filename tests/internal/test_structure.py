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


def test_only_the_back_ends_and_its_own_function_know_an_operator():
    knowing = {a for a in GRAPH for b in GRAPH[a] if b.startswith("acl_ops._core.ops")}
    homes = ("acl_ops._ops.", "acl_ops._backends.", "acl_ops._core.ops.")
    # It makes poolings of its own, of a mask.
    assert {name for name in knowing if not name.startswith(homes)} == {"acl_ops._core.masks"}
