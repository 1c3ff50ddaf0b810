"""Importing the library, and its settings."""

import os
import pickle
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from processes import run_python

import acl_ops
from acl_ops._backends.cpu import isa, threads

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has cgroups")


def test_config():
    config = acl_ops.config()
    assert set(config) == {"version", "isa", "isas", "threads", "devices"}
    assert config["version"] == acl_ops.__version__
    assert config["isa"] in config["isas"]


def test_import_loads_no_optional_library_and_starts_no_thread():
    run_python("""
        import os, sys
        import numpy as np
        count = lambda: len(os.listdir("/proc/self/task")) if sys.platform == "linux" else 1
        modules, threads = set(sys.modules), count()
        import acl_ops
        acl_ops.dilate3x3(acl_ops.floor(np.ones((9, 9))))
        loaded = {name.partition(".")[0] for name in set(sys.modules) - modules}
        outside = {name for name in loaded - sys.stdlib_module_names if "cython" not in name}
        assert outside <= {"acl_ops", "numpy", "threadpoolctl"}, outside
        assert count() == threads
    """)


def test_import_leaves_the_operators_until_one_is_asked_for():
    pickled = pickle.dumps(acl_ops.plan(acl_ops.pool2d, acl_ops.Spec((2, 2), "f4"), kernel_size=2))
    run_python(f"""
        import pickle, sys
        assert "acl_ops._ops" not in sys.modules and "pool2d" in dir(acl_ops)
        assert pickle.loads({pickled!r})(np.eye(2, dtype="f4")).tolist() == [[1]]
        assert acl_ops.pool2d is vars(acl_ops)["pool2d"]
    """)


def test_importing_the_unbuilt_sources_says_what_to_do(tmp_path):
    (tmp_path / "acl_ops").mkdir()
    shutil.copy(Path(__file__).parents[2] / "acl_ops/__init__.py", tmp_path / "acl_ops")
    code = "import sys; sys.meta_path[:] = sys.meta_path[-3:]; sys.path[:0] = ['.']; import acl_ops"
    error = run_python(code, cwd=tmp_path, check=False).stderr
    assert "ImportError" in error and "pip install ." in error


@pytest.mark.parametrize("name", [*acl_ops.config()["isas"], "none"])
def test_the_environment_picks_the_instruction_set(name):
    assert run_python("print(acl_ops.config()['isa'])", ACL_OPS_ISA=name).stdout.split() == [name]


@pytest.mark.parametrize(
    "setting", [{"ACL_OPS_ISA": "sse9"}, {"ACL_OPS_NUM_THREADS": "0"}, {"ACL_OPS_NUM_THREADS": "x"}]
)
def test_a_bad_environment_is_a_clear_error(setting):
    last_line = run_python("", check=False, **setting).stderr.splitlines()[-1]
    ((name, value),) = setting.items()
    assert name in last_line and repr(value) in last_line


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({"OMP_NUM_THREADS": "5"}, 5),
        ({"OMP_NUM_THREADS": "6,2"}, 6),
        ({"OMP_NUM_THREADS": "5", "ACL_OPS_NUM_THREADS": "3"}, 3),
    ],
)
def test_the_environment_sets_the_threads(environment, expected):
    assert int(run_python("print(acl_ops.get_num_threads())", **environment).stdout) == expected


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_threads_follow_affinity():
    run_python("""
        import os
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        import acl_ops
        assert acl_ops.get_num_threads() == 1
    """)


@linux_only
def test_cgroup_quotas_of_both_versions_and_all_ancestors_count(tmp_path):
    files = {
        "self": "4:cpu,cpuacct:/old\n0::/pod/app",
        "cpu.max": "max 100000",
        "pod/cpu.max": "250000 100000",
        "pod/app/cpu.max": "800000 100000",
        "cpu/cpu.cfs_quota_us": "-1",
        "cpu/cpu.cfs_period_us": "100000",
        "cpu/old/cpu.cfs_quota_us": "50000",
        "cpu/old/cpu.cfs_period_us": "100000",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert sorted(threads.cgroup_quotas(str(tmp_path), str(tmp_path / "self"))) == [1, 3, 8]


@linux_only
@pytest.mark.parametrize("group", ["system.slice/pod.slice:cri-containerd:1f", "a b/:", "é:0::/x"])
def test_a_cgroup_path_may_hold_any_character(tmp_path, group):
    (tmp_path / group).mkdir(parents=True)
    (tmp_path / group / "cpu.max").write_text("200000 100000")
    (tmp_path / "self").write_bytes(os.fsencode(f"0::/{group}\n"))
    assert threads.cgroup_quotas(str(tmp_path), str(tmp_path / "self")) == [2]


@pytest.mark.parametrize(
    ("system", "release", "is_safe"),
    [
        ("darwin", "20.6.0", False),
        ("darwin", "21.2.0", False),
        ("darwin", "21.3.0", True),
        ("darwin", "21.10.0", True),
        ("darwin", "22.1.0", True),
        ("linux", "5.4.0-generic", True),
    ],
)
def test_avx512_is_left_alone_before_macos_12_2(monkeypatch, system, release, is_safe):
    monkeypatch.setattr(sys, "platform", system)
    monkeypatch.setattr(os, "uname", lambda: SimpleNamespace(release=release), raising=False)
    supported = {"portable": True, "avx2": True, "avx512": True, "other": False}
    assert isa.usable(list(supported), supported) == ("portable", "avx2", *["avx512"] * is_safe)


def test_threadpoolctl_sees_and_limits_the_threads():
    run_python("""
        import threadpoolctl
        acl_ops.set_num_threads(3)
        pools = [p for p in threadpoolctl.threadpool_info() if p["user_api"] == "acl_ops"]
        assert [pool["num_threads"] for pool in pools] == [3]
        x = np.zeros((3000, 3000), np.float32)
        with acl_ops.profile() as events:
            with threadpoolctl.threadpool_limits(1):
                acl_ops.floor(x)
            acl_ops.floor(x)
        assert [event.threads for event in events] == [1, 3]
    """)


@pytest.mark.parametrize(("n", "error"), [(0, ValueError), (10**9, ValueError), (2.0, TypeError)])
def test_a_bad_thread_count_is_refused(n, error):
    with pytest.raises(error, match="n must be"):
        acl_ops.set_num_threads(n)
