"""Every snippet in the manual and the docstrings runs, and so does the example."""

import doctest
import inspect
import re
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from processes import run_python
from targets import gpu
from targets.base import missing
from targets.libraries import need

import acl_ops

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("doc/*.md"))]
SNIPPET = re.compile(r"(?:<!-- needs: (\w+) -->\n+)?```python\n(.*?)```", re.DOTALL)


def run_or_skip(code, **options):
    done = run_python(code, check=False, **options)
    if absent := re.search(r"^ModuleNotFoundError: (.*)", done.stderr, re.MULTILINE):
        missing(absent[1])
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_script(name, *arguments, **options):
    script = str(ROOT / "doc" / name)
    code = f"import runpy, sys; sys.argv[1:] = {list(arguments)}"
    return run_or_skip(f"{code}; runpy.run_path({script!r}, run_name='__main__')", **options)


@pytest.mark.parametrize(
    ("page", "needs"),
    [
        pytest.param(page, needs, id=f"{page.relative_to(ROOT).as_posix()} {needs}")
        for page in PAGES
        for needs in sorted({needs for needs, _ in SNIPPET.findall(page.read_text("utf-8"))})
    ],
)
def test_snippets(page, needs, tmp_path):
    if needs == "opencl":
        gpu.opencl_queue()
    elif needs == "cuda":
        gpu.cuda_library("cupy")
    snippets = SNIPPET.findall(page.read_text("utf-8"))
    code = "\n".join(snippet for need, snippet in snippets if need in ("", needs))
    (tmp_path / "page.py").write_text(code, "utf-8")
    run_or_skip("import runpy; runpy.run_path('page.py', run_name='__main__')", cwd=tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (name or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_reference_is_current():
    page = (ROOT / "doc/reference.md").read_text("utf-8")
    assert run_script("make_reference.py") == page
    assert all(name in page for name in acl_ops.__all__)


def test_each_operators_help_is_short_in_its_signature_and_whole_in_its_text():
    functions = (getattr(acl_ops, name) for name in acl_ops.__all__)
    operators = [
        each
        for each in filter(inspect.isfunction, functions)
        if "backend=" in str(inspect.signature(each))
    ]
    assert len(operators) == 22
    for function in operators:
        text, signature = inspect.getdoc(function), inspect.signature(function)
        heads = re.findall(r"^(\S.*) : ", text.partition("\nReturns\n-------\n")[0], re.MULTILINE)
        assert ", ".join(heads).split(", ") == [*signature.parameters]
        assert re.search(r"\nReturns\n-+\n\w", text) and "As for" not in text
        assert len(str(signature)) < 350
    assert all(name in acl_ops.__doc__ for name in acl_ops.__all__ if name[0].islower())
    assert run_python("print(acl_ops.erode([2, 1], 3))", PYTHONOPTIMIZE="2").stdout == "[1 1]\n"


def test_the_examples_in_the_reference_run():
    page = (ROOT / "doc/reference.md").read_text("utf-8")
    names = {"np": np} | {name: getattr(acl_ops, name) for name in acl_ops.__all__}
    examples = doctest.DocTestParser().get_doctest(page.replace("```", ""), names, "", None, 0)
    failed, tried = doctest.DocTestRunner().run(examples)
    assert tried > 10 and not failed


@pytest.mark.parametrize("name", ["acl_ops.ndimage._patching", "acl_ops.nn"])
def test_the_examples_of_the_drop_in_modules_run(name):
    need("torch" if name.endswith("nn") else "scipy")
    failed, tried = doctest.testmod(import_module(name))
    assert tried and not failed


def test_the_example_runs_on_its_own_photograph_and_on_a_file(tmp_path):
    printed = run_script("example.py", cwd=tmp_path)
    assert printed.count(f"[{acl_ops.config()['isa']}]") == 6
    assert "with acl_ops.fuse" in printed
    run_script("example.py", "stages.png", "--output", "again.png", cwd=tmp_path)
    assert (tmp_path / "again.png").read_bytes().startswith(b"\x89PNG")
