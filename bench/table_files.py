"""saving and loading a checkpoint of 1 GB, and reading CSV files"""

import math
import os
import random
import statistics
import tempfile
from dataclasses import replace
from pathlib import Path

from harness import BUILD, Options, Side, figure, row, start, table, times

TENSORS, ELEMENTS = 64, 2**22
MEGABYTES = TENSORS * ELEMENTS * 4 / 1e6


def take_turns(sides: list[Side], options: Options, folder: Path) -> list[float]:
    """Each side's median seconds. What one has left unwritten goes to the disk before the next is timed."""
    samples: list[list[float]] = [[] for _ in sides]
    for _ in range(3 if options.quick else 9):
        results = set()
        for side, seconds in zip(sides, samples, strict=True):
            elapsed, result = side.run(1)
            seconds.append(elapsed)
            results.add(round(result, 5))
            for path in folder.glob("*.pt"):
                with path.open("rb") as file:
                    os.fsync(file)
        assert len(results) == 1, f"the sides hold different values: {results}"
    return [statistics.median(seconds) for seconds in samples]


def checkpoints(options: Options, folder: Path) -> None:
    peers = [] if options.alone else ["PyTorch, s"]
    table(
        f"A checkpoint of {MEGABYTES:,.0f} MB", "Call", "xgrad, s", *peers, "Ratio", "xgrad's peak memory, to the size"
    )
    for call in ("save", "load"):
        with start("files", options) as sides:
            for side in sides:
                side.ask(f"threads {options.threads[-1]}")
                side.ask(f"load {call} {TENSORS} {ELEMENTS}")
            seconds = take_turns(sides, options, folder)
            ratio = min(seconds[1:], default=math.nan) / seconds[0]
            row(call, *map(figure, seconds), times(ratio, 1), times(sides[0].megabytes("VmHWM") / MEGABYTES))


def tables(options: Options, folder: Path) -> None:
    draw = random.Random(0)
    lines = [",".join(f"{draw.gauss(0, 100):.4f}" for _ in range(8)) + f",class {i % 5}\n" for i in range(10_000)]
    table("A CSV file of 8 numbers and a label in each row", "Rows", "MB", "Seconds", "To the first")
    seconds = []
    for rows in (100_000, 1_000_000):
        path = folder / f"{rows}.csv"
        path.write_text("a,b,c,d,e,f,g,h,label\n" + "".join(lines) * (rows // len(lines)))
        with start("files", replace(options, alone=True)) as sides:
            sides[0].ask(f"load csv {rows}")
            seconds += take_turns(sides, options, folder)
        row(f"{rows:,}", figure(path.stat().st_size / 1e6), figure(seconds[-1]), times(seconds[-1] / seconds[0]))


def report(options: Options) -> None:
    # In the build folder, as the system's temporary one may be in memory.
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        os.environ["XGRAD_BENCH_FOLDER"] = folder
        checkpoints(options, Path(folder))
        tables(options, Path(folder))
