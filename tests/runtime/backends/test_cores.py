"""The default number of threads."""

import os
import subprocess
import sys

import pytest

from dlfc.runtime.backends import cores
from dlfc.runtime.backends.scheduled.threads import thread_count


@pytest.fixture(autouse=True)
def six_cores(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(6), raising=False)
    monkeypatch.setattr(cores, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(cores, "ALL_GROUPS", tmp_path)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


@pytest.mark.parametrize(
    ("value", "threads"),
    [
        *[("1", 1), (" 3 ", 3), ("4,2", 4), ("7", 7), ("64", 8)],
        *[(nonsense, 6) for nonsense in ("", "0", "-2", "1.5", "many", ",2", "²", "9" * 30)],
    ],
)
def test_omp_num_threads(monkeypatch, value, threads):
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert (thread_count(None), thread_count(12)) == (threads, 12)


def version_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("own", "files", "threads"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "5000 100000"}, 1),
        ("0::/", {"cpu.max": "3200000 100000"}, 6),
        ("0::/", {"cpu.max": "max 100000"}, 6),
        ("0::/", {"cpu.max": "100000 0"}, 6),
        ("0::/a/b", {"a/cpu.max": "200000 100000", "a/b/cpu.max": "400000 100000"}, 2),
        ("0::/a", {"other/cpu.max": "100000 100000"}, 6),
        ("3:cpu,cpuacct:/docker/1f\n0::/", version_1("cpu", "300000"), 3),
        ("3:cpu:/job\n2:cpuset:/", version_1("cpu", "-1") | version_1("cpu/job", "200000"), 2),
        ("3:cpu:/", version_1("cpu", "-1"), 6),
        ("", {}, 6),
    ],
)
def test_a_containers_quota(tmp_path, own, files, threads):
    for name, text in {"own": own, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert thread_count(None) == threads


@pytest.mark.parametrize("threads", ["1", "3"])
def test_onnx_runtime_and_the_photo_decoders_follow(threads):
    code = """
from dlfc.runtime.backends.onnx.engine import Engine
from dlfc.runtime.data.formats.photos import DECODERS
print(Engine().threads, DECODERS)"""
    environment = os.environ | {"OMP_NUM_THREADS": threads}
    printed = subprocess.check_output(
        [sys.executable, "-P", "-c", code], env=environment, text=True
    )
    assert printed.split() == [threads, threads]
