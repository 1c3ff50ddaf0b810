"""Runs a test's code in a Python process of its own."""

import os
import subprocess
import sys
import textwrap


def run_python(code, *, cwd=None, check=True, **environment):
    """The finished process. `np` and `acl_ops` are imported unless the code imports them."""
    code = textwrap.dedent(code)
    if "import acl_ops" not in code:
        code = f"import numpy as np, acl_ops\n{code}"
    inherited = {k: v for k, v in os.environ.items() if not k.endswith("_NUM_THREADS")}
    inherited |= {"PYTHONSAFEPATH": "1", "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=cwd,
        env=inherited | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert not check or done.returncode == 0, done.stderr
    return done
