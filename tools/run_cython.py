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

# Cython writes none when it takes its output from a cache.
if (depfile := Path(output + ".dep")).exists():
    installed = re.compile(r"[/\\](Cython[/\\]Includes|numpy)[/\\]")
    target, *needed = depfile.read_text().strip().split(" \\\n")
    own = [path for path in needed if not installed.search(path)]
    depfile.write_text(" \\\n".join([target, *own]) + "\n")
