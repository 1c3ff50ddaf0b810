"""Show from the compiler's output that each NEON kernel has an innermost loop of vector code."""

import argparse
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

#: No vector instruction divides int64 or casts between it and float32, none counts into the
#: bins of `tally` and `sort_items`, and the copy moves register pairs. `enter` and `register` are
#: no kernels.
EXEMPT = re.compile(r"divide_exactly|exact_mean|^cast$|tally|sort_items|copy|enter|register")
_VECTOR = re.compile(r"\bv\d+\.\d+[bhsd]|\bq\d+\b")
_BRANCH = re.compile(r"^(?:b|b\.\w+|cbn?z|tbn?z)\s.*?\b([0-9a-f]+) <")


def kernels_in(library: Path) -> Iterator[tuple[str, dict[int, str]]]:
    command = ["aarch64-linux-gnu-objdump", "-d", "-C", "--no-show-raw-insn", str(library)]
    for function in subprocess.check_output(command, text=True).split("\n\n"):
        name = re.match(r"\w+ <\w+7kernels_\d+[a-z]+_(\w+)\(", function)
        if name and not EXEMPT.search(name[1]):
            lines = re.findall(r"^ +(\w+):\t(.*)", function, re.MULTILINE)
            if not lines[0][1].startswith("b\t"):  # Else it is an identical variant's alias.
                yield name[1], {int(address, 16): text for address, text in lines}


def vector_share(code: dict[int, str]) -> float:
    """The largest share of vector instructions in any loop."""
    shares = [0.0]
    for address, text in code.items():
        branch = _BRANCH.match(text)
        if branch and (start := int(branch[1], 16)) in code and start < address:
            body = [code[at] for at in range(start, address + 4, 4)]
            shares.append(sum(bool(_VECTOR.search(line)) for line in body) / len(body))
    return max(shares)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", type=Path, help="the kernels' folder of an aarch64 build")
    shares = defaultdict(list)
    for library in sorted(parser.parse_args().kernels.glob("*_neon.*.so")):
        for name, code in kernels_in(library):
            shares[name].append(vector_share(code))
    print(
        "| kernel | variants | least share of vector instructions in the hot loop |\n|---|--:|--:|"
    )
    for name, found in shares.items():
        print(f"| {name} | {len(found)} | {min(found):.0%} |")
    sys.exit(not shares or min(map(min, shares.values())) < 0.2)


if __name__ == "__main__":
    main()
