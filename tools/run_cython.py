#!/usr/bin/env python3
"""Runs Cython so that Ninja does not learn where Cython and NumPy are installed.

usage: run_cython.py FILE_WITH_CYTHONS_PATH VERSION SOURCE OUTPUT [OPTION ...]

The version is there only so that another one changes the command, which Ninja then repeats.
"""

import re
import subprocess
import sys
from pathlib import Path

path_file, _version, source, output, *options = sys.argv[1:]
cython = Path(path_file).read_text("utf-8").strip()
if failure := subprocess.call([cython, *options, "--depfile", source, "-o", output]):
    sys.exit(failure)

depfile = Path(output + ".dep")
target, *needed = depfile.read_text().strip().split(" \\\n")
installed = re.compile(r"[/\\](Cython[/\\]Includes|numpy)[/\\]")
depfile.write_text(" \\\n".join([target, *(n for n in needed if not installed.search(n))]) + "\n")
