"""Fail if a CPU case no longer runs its vector kernel, or takes more instructions than it did.

Callgrind counts the instructions of one warm call, on AVX2 and one thread, and which of them
work on whole vectors. Unlike times, both repeat from run to run.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import cpu_cases
from chain_cases import CHAINS

import acl_ops

CASES = cpu_cases.CASES + cpu_cases.SPECIAL + cpu_cases.RASTERS
BASELINE = Path(__file__).with_name("cpu_counts.json")
MOST_GROWTH = 1.1
#: A kernel that turned scalar keeps next to none of its vector instructions.
LEAST_VECTOR_SHARE = 0.5
MOST_WARMING_CALLS = 100
#: Callgrind starts a new count at each call of this function, which nothing else calls.
MARKER = "getpgrp"


def named_calls() -> dict[str, Callable[[], Any]]:
    return {case.name: case.call(case.inputs()) for case in CASES} | {
        f"fused {name}": partial(acl_ops.fuse(function), *inputs((1080, 1920)))
        for name, function, inputs in CHAINS
    }


def warm_kernel(call: Callable[[], Any]) -> str:
    """Repeat a call until its job is tuned to its shape, and return the name of its kernel."""
    for _ in range(MOST_WARMING_CALLS):
        with acl_ops.profile() as events:
            call()
        if not events[0].kernel.startswith("any size"):
            break
    return events[0].kernel


def make_calls() -> None:
    mark, calls = getattr(os, MARKER), named_calls().values()
    for call in calls:
        warm_kernel(call)
    subprocess.run(["callgrind_control", "--instr=on", str(os.getpid())], check=True)
    for call in calls:
        call()
        mark()
        call()
        mark()


@cache
def vector_addresses(library: str) -> set[int]:
    listing = subprocess.check_output(["objdump", "-d", "--no-show-raw-insn", library], text=True)
    return {int(address, 16) for address in re.findall(r"^ *(\w+):.*%ymm", listing, re.MULTILINE)}


def count(dump: Path) -> dict[str, int]:
    """The instructions of our extensions, and the share of the kernels' that work on vectors.

    Python's and NumPy's own would differ from one installation to the next.
    """
    total, kernels = 0, Counter[bool]()
    library, is_call = "", False
    for line in dump.read_text().splitlines():
        if line.startswith("ob="):
            library = line[3:]
        elif line.startswith("0x") and not is_call:
            address, executed = line.split()
            total += int(executed) * ("/cpu/" in library)
            if "_avx2." in library:
                kernels[int(address, 16) in vector_addresses(library)] += int(executed)
        is_call = line.startswith("calls=")
    return {"instructions": total, "vector_percent": 100 * kernels[True] // max(kernels.total(), 1)}


def measure() -> dict[str, dict[str, Any]]:
    settings = {"ACL_OPS_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONHASHSEED": "0"}
    calls = named_calls()
    with tempfile.TemporaryDirectory() as folder:
        options = (
            "--tool=callgrind --instr-atstart=no --dump-instr=yes --dump-line=no --compress-pos=no "
            f"--compress-strings=no --dump-before={MARKER} --callgrind-out-file={folder}/dump"
        )
        command = ["valgrind", "-q", *options.split(), sys.executable, __file__, "--child"]
        subprocess.run(command, check=True, env=os.environ | settings, stdout=subprocess.DEVNULL)
        counts = [count(Path(f"{folder}/dump.{2 * number + 2}")) for number in range(len(calls))]
    return {
        name: {"kernel": warm_kernel(call), **numbers}
        for (name, call), numbers in zip(calls.items(), counts, strict=True)
    }


def complaints(now: dict[str, Any], then: dict[str, Any]) -> list[str]:
    found = []
    if now["kernel"] != then["kernel"]:
        found.append(f"runs {now['kernel']!r}, not {then['kernel']!r}")
    if now["vector_percent"] < LEAST_VECTOR_SHARE * then["vector_percent"]:
        found.append(f"{now['vector_percent']}% vector code, down from {then['vector_percent']}%")
    if now["instructions"] > MOST_GROWTH * then["instructions"]:
        found.append(f"{now['instructions']} instructions, up from {then['instructions']}")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--update", action="store_true", help="make this run the baseline")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        return make_calls()
    if acl_ops.config()["isa"] != "avx2":
        parser.error("run this with ACL_OPS_ISA=avx2")

    counts = measure()
    if arguments.update:
        BASELINE.write_text(json.dumps(counts, indent=1, ensure_ascii=False) + "\n", "utf-8")
    baseline = json.loads(BASELINE.read_text("utf-8"))
    failures = [
        f"{name}: {text}" for name in counts for text in complaints(counts[name], baseline[name])
    ]
    print(*failures, f"{len(counts)} cases counted, {len(failures)} complaints", sep="\n")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
