"""saving and loading a checkpoint of 1 GB, and reading CSV files"""

import math
import mmap
import os
import random
import statistics
import tempfile
from dataclasses import replace
from pathlib import Path

from harness import BUILD, Options, figure, row, start, table, times

TENSORS, ELEMENTS = 64, 2**22
MEGABYTES = TENSORS * ELEMENTS * 4 / 1e6
CALLS = {
    "save-durably": "save (`torch.save`, fsync and rename)",
    "save": "save with `.durable = false` (`torch.save` alone)",
    "load": "load, from the page cache",
}


def warm_free_memory() -> None:
    """A virtual machine hands free pages back to its host, and whichever side touches them first would pay for that."""
    with mmap.mmap(-1, int(3e6 * MEGABYTES), flags=mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_HUGEPAGE)
        for at in range(0, len(memory), mmap.PAGESIZE):
            memory[at] = 1


def take_turns(workload: str, options: Options, folder: Path) -> tuple[list[float], float]:
    """Each side's median seconds, and xgrad's peak megabytes.

    Each call is a new process's first, as in a real program: a second load would reuse the memory of the first.
    """
    rounds = []
    peak = 0.0
    for _ in range(3 if options.quick else 9):
        answers = []
        with start("files", options) as sides:
            for side in sides:
                side.ask(f"threads {options.threads[-1]}")
                side.ask(f"load {workload}")
            for side in sides:
                if not options.alone:
                    warm_free_memory()
                answers.append(side.run(1))
                for path in folder.glob("*.pt"):  # what one side has left unwritten must not slow the next
                    with path.open("rb") as file:
                        os.fsync(file)
            peak = max(peak, sides[0].megabytes("VmHWM"))
        seconds, results = zip(*answers, strict=True)
        assert math.isclose(min(results), max(results), rel_tol=1e-6), f"the sides hold different values: {results}"
        rounds.append(seconds)
    return [statistics.median(seconds) for seconds in zip(*rounds, strict=True)], peak


def checkpoints(options: Options, folder: Path) -> None:
    peers = [] if options.alone else ["PyTorch, s"]
    table(
        f"A checkpoint of {MEGABYTES:,.0f} MB", "Call", "xgrad, s", *peers, "Ratio", "xgrad's peak memory, to the size"
    )
    for call, label in CALLS.items():
        seconds, peak = take_turns(f"{call} {TENSORS} {ELEMENTS}", options, folder)
        ratio = min(seconds[1:], default=math.nan) / seconds[0]
        row(label, *map(figure, seconds), times(ratio, 1), times(peak / MEGABYTES))


def tables(options: Options, folder: Path) -> None:
    draw = random.Random(0)
    lines = [",".join(f"{draw.gauss(0, 100):.4f}" for _ in range(8)) + f",class {i % 5}\n" for i in range(10_000)]
    table("A CSV file of 8 numbers and a label in each row", "Rows", "MB", "Seconds", "To the first")
    seconds = []
    for rows in (100_000, 1_000_000):
        path = folder / f"{rows}.csv"
        path.write_text("a,b,c,d,e,f,g,h,label\n" + "".join(lines) * (rows // len(lines)))
        seconds += take_turns(f"csv {rows}", replace(options, alone=True), folder)[0]
        row(f"{rows:,}", figure(path.stat().st_size / 1e6), figure(seconds[-1]), times(seconds[-1] / seconds[0]))


def report(options: Options) -> None:
    # In the build folder, as the system's temporary one may be in memory.
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        os.environ["XGRAD_BENCH_FOLDER"] = folder
        checkpoints(options, Path(folder))
        tables(options, Path(folder))
