"""Print the reference from the docstrings: `python doc/make_reference.py > doc/reference.md`."""

import inspect
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import acl_ops

NAMES = """
pool2d pool1d pool3d focal dilate3x3 erode3x3 dilate erode opening closing correlate gaussian resize
adaptive_pool sobel3x3 magnitude_phase magnitude phase floor logical_or logical_and logical_not
fuse plan Plan Spec profile config get_num_threads set_num_threads BackendError
"""
INTRODUCTION = """\
# Reference

<!-- Made by make_reference.py: edit the docstrings instead. -->

The examples assume `import numpy as np` and `from acl_ops import *`. `acl_ops.__version__` is the
version, as a string. [Accuracy and limits](accuracy.md) has the rules that all operators share.
`acl_ops.ndimage` and `acl_ops.nn` have [their own page](drop-in.md)."""


def signature(name: str, member: Any) -> str:
    if name in ("Plan", "BackendError"):
        return (
            "plan_object(*inputs, out=None)"
            if name == "Plan"
            else "class BackendError(RuntimeError)"
        )
    parameters = inspect.signature(member).parameters.values()
    return f"{name}{inspect.Signature([p.replace(annotation=p.empty) for p in parameters])}"


def entries(section: str, name: str, first_seen: dict[str, str]) -> Iterator[str]:
    """Those that an earlier function has too are only named."""
    shared = defaultdict(list)
    for entry in re.split(r"\n(?=\S)", section):
        head, _, text = entry.partition("\n")
        names, typed, kind = head.partition(" : ")
        if typed and (owner := first_seen.setdefault(entry, name)) != name:
            shared[owner].append(f"`{names}`")
            continue
        label = f"`{names}` ({kind})" if typed else head.replace("*", r"\*")
        yield f"- {label}" + (f": {' '.join(text.split())}" if text else "")
    for owner, borrowed in shared.items():
        yield f"- {', '.join(borrowed)}: as for [`{owner}`](#{owner})."


def describe(name: str, first_seen: dict[str, str]) -> Iterator[str]:
    member = getattr(acl_ops, name)
    summary, *sections = re.split(r"\n\n(\w+)\n-+\n", inspect.getdoc(member) or "")
    yield from (f"## {name}", f"```text\n{signature(name, member)}\n```", summary)
    for title, text in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            yield f"```pycon\n{text}\n```"
        else:
            yield from (f"**{title}**", "\n".join(entries(text, name, first_seen)))


if __name__ == "__main__":
    seen: dict[str, str] = {}
    parts = (part for name in NAMES.split() for part in describe(name, seen))
    print(INTRODUCTION, *parts, sep="\n\n")
