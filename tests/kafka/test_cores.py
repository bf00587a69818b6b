import os

import pytest

from monitor.sources import cores

V2 = "30 25 0:26 {root} {top}/unified rw shared:4 - cgroup2 cgroup2 rw\n"
V1 = (
    "31 25 0:27 {root} {top}/cpuset rw - cgroup cgroup rw,cpuset\n"
    "32 25 0:28 {root} {top}/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
)


@pytest.fixture
def host(tmp_path, monkeypatch):
    """A host of 64 cores, of which the process may run on 16."""
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)), raising=False)
    monkeypatch.setattr(cores, "_PROCESS", tmp_path)

    def cores_with(groups, mounts, files, root="/"):
        (tmp_path / "cgroup").write_text(groups)
        (tmp_path / "mountinfo").write_text(mounts.format(top=tmp_path, root=root))
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        return cores.usable_cores()

    return cores_with


@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        ("200000 100000", 2),
        ("125000 50000", 3),
        ("10000 100000", 1),
        ("3200000 100000", 16),
        ("max 100000", 16),
        ("", 16),
    ],
)
def test_a_v2_quota(host, limit, expected):
    assert host("0::/\n", V2, {"unified/cpu.max": limit}) == expected


def test_the_tightest_of_the_groups_above_counts(host):
    limits = {"pod": "300000 100000", "pod/app": "800000 100000", "other": "100000 100000"}
    files = {f"unified/{group}/cpu.max": limit for group, limit in limits.items()}
    assert host("0::/pod/app\n", V2, files) == 3


@pytest.mark.parametrize(("quota", "expected"), [(200_000, 2), (-1, 16)])
@pytest.mark.parametrize(("root", "folder"), [("/", "docker/a"), ("/docker/a", ".")])
def test_a_v1_quota_as_the_host_and_a_container_see_it(host, root, folder, quota, expected):
    groups = "3:cpuset:/\n2:cpu,cpuacct:/docker/a\n0::/\n"
    files = {
        f"cpu,cpuacct/{folder}/cpu.cfs_quota_us": quota,
        f"cpu,cpuacct/{folder}/cpu.cfs_period_us": 100_000,
    }
    assert host(groups, V2 + V1, files, root) == expected


def test_without_cgroups_or_affinity(host, monkeypatch):
    assert cores.usable_cores() == 16
    monkeypatch.delattr(os, "sched_getaffinity")
    assert cores.usable_cores() == 64
    monkeypatch.setattr(os, "cpu_count", lambda: None)
    assert cores.usable_cores() == 1
