"""the cost of compiling, starting and shipping the reference test"""

import math
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness import BENCH, BUILD, TORCH, Options, figure, program, row, table, times

COMPILER = os.environ.get("CXX", "c++")


def timed(*command: str | Path) -> tuple[float, str]:
    """The seconds that a command takes, and what it writes to its standard error."""
    start = time.perf_counter()
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    return time.perf_counter() - start, result.stderr


@dataclass
class Build:
    """The reference test as one library builds it."""

    source: Path
    includes: Sequence[Path]
    link: Sequence[str | Path]
    libraries: Sequence[Path]
    unit: Path
    seconds: list[float] = field(default_factory=list)

    def compile(self) -> None:
        flags = ["-std=c++20", "-O2", *(f"-I{path}" for path in self.includes)]
        self.seconds.append(timed(COMPILER, *flags, "-c", self.source, "-o", self.unit)[0])

    def weigh(self) -> list[float]:
        binary, stripped = self.unit.with_suffix(""), self.unit.with_suffix(".stripped")
        timed(COMPILER, self.unit, *self.link, "-o", binary)
        running = statistics.median(timed(binary)[0] for _ in range(9))
        # Measured by a small parent: a child's peak starts from that of the process that forked it.
        memory = int(timed("time", "--format=%M", binary)[1].split()[-1]) * 1024
        disk = 0
        for library in self.libraries:
            timed("strip", "--strip-unneeded", library, "-o", stripped)
            disk += stripped.stat().st_size
        return [statistics.median(self.seconds), running * 1e3, memory / 1e6, disk / 1e6]


def our_build(folder: Path) -> Build:
    program("xgrad")
    archive = BUILD / "libxgrad.a"
    libraries = ["fmt", "libhwy", "libutf8proc", "libzip", "openblas", "zlib"]
    needs = subprocess.check_output(["pkg-config", "--libs", *libraries], text=True)
    source = BENCH.parent / "tests/package/consumer/reference.cpp"
    return Build(source, [BUILD / "include"], [archive, *needs.split()], [archive], folder / "xgrad.o")


def libtorch_build(folder: Path) -> Build:
    lib = TORCH / "lib"
    return Build(
        BENCH / "libtorch/reference.cpp",
        [TORCH / "include", TORCH / "include/torch/csrc/api/include"],
        [f"-L{lib}", f"-Wl,-rpath,{lib}", "-ltorch_cpu", "-lc10"],
        [lib / "libtorch_cpu.so", lib / "libc10.so"],
        folder / "libtorch.o",
    )


def report(options: Options) -> None:
    with tempfile.TemporaryDirectory() as folder:
        builds = [our_build(Path(folder))] + ([] if options.alone else [libtorch_build(Path(folder))])
        for _ in range(1 if options.quick else 5):
            for build in builds:
                build.compile()
        ours = builds[0].weigh()
        theirs = [math.nan] * len(ours) if options.alone else builds[1].weigh()

    table("Weight of the reference test", "What", "xgrad", "LibTorch", "Ratio", "Must")
    goals = [("Compiling it at `-O2`, s", 10), ("Running it, start to exit, ms", 10), ("Its peak memory, MB", 5)]
    for (what, must), our, their in zip(goals, ours, theirs, strict=False):
        row(what, figure(our), figure(their), times(their / our, must), must)
    disk = figure(ours[-1]) + (" (too large)" if ours[-1] >= 12 else "")
    row("The stripped library without BLAS, MB", disk, figure(theirs[-1]), times(theirs[-1] / ours[-1]), "under 12 MB")
