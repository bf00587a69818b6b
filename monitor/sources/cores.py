"""How many cores this process may keep busy, which in a container is not what the host has."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_PROCESS = Path("/proc/self")
# For each kind of file system, these files hold a quota of CPU time and then its period.
_QUOTA_FILES = {"cgroup2": ["cpu.max"], "cgroup": ["cpu.cfs_quota_us", "cpu.cfs_period_us"]}


def usable_cores() -> int:
    """The least of the CPU affinity and the cgroups' quotas. Part of a core counts as one."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1]
    with suppress(OSError, ValueError):  # The system has no cgroups.
        for kind, folder in _cgroups():
            with suppress(OSError, ValueError):  # A group without a quota has no file, or "max".
                text = " ".join((folder / name).read_text() for name in _QUOTA_FILES[kind])
                quota, period = map(int, text.split())
                if quota > 0:
                    limits.append(math.ceil(quota / period))
    return min(limits)


def _cgroups() -> Iterator[tuple[str, Path]]:
    """The folders of this process's groups and of all above them, whose quotas bind it too."""
    groups = {}
    for line in _lines("cgroup"):
        _, controllers, path = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            groups["cgroup" if controllers else "cgroup2"] = Path(path)
    for line in _lines("mountinfo"):
        mount, _, system = line.partition(" - ")
        root, top = mount.split()[3:5]
        kind = system.partition(" ")[0]
        # A container's mount may show only its own part of the tree.
        if kind in groups and groups[kind].is_relative_to(root):
            own = groups[kind].relative_to(root)
            yield from ((kind, top / group) for group in (own, *own.parents))


def _lines(name: str) -> list[str]:
    return (_PROCESS / name).read_text(errors="surrogateescape").splitlines()
