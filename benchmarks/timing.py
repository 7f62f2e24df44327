"""The time and peak memory of a command."""

import subprocess
import sys
from typing import NamedTuple

# Linux starts a child's peak memory at its parent's size, so a small process stands between.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024e-9)
"""


class Cost(NamedTuple):
    seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.gigabytes:.2f} GB"


def cost(*command: object) -> Cost:
    done = subprocess.run(
        [sys.executable, "-c", _LAUNCHER, *map(str, command)], capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return Cost(*map(float, done.stdout.split()))


def timed(*arguments: object) -> Cost:
    """Of a foldsearch command."""
    return cost(sys.executable, "-m", "foldsearch", *arguments)
