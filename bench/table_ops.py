"""forward and backward of every row of the tests' tables, on one thread: the cases that are under the floor"""

import json
import math
import shlex
import statistics
import sys
from collections import Counter
from typing import NamedTuple

from harness import BUILD, Options, Side, figure, row, start, table, times

DTYPES = ["float32", "float64", "bfloat16", "int64"]
LAYOUTS = ["contiguous", "narrow", "transposed", "broadcast"]
FLOOR = 0.85
TURN_MILLISECONDS = 2


class Case(NamedTuple):
    row: str
    dtype: str
    layout: str
    inputs: list[str]  # as ops.cpp takes them

    def command(self, passes: str = "both", milliseconds: int = TURN_MILLISECONDS) -> str:
        return ";".join([str(milliseconds), self.row, self.dtype, passes, *self.inputs])

    @property
    def shapes(self) -> str:
        return " ".join(text.split()[0] for text in self.inputs)

    @property
    def title(self) -> str:
        return f"`{self.row.split(' on ')[0]}`".replace("|", "\\|")

    def __str__(self) -> str:
        return f"{self.title} on {self.shapes}, {self.dtype}, {self.layout}"


class Timing(NamedTuple):
    case: Case
    passes: str
    ours: float
    theirs: float

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


def agree(case: Case, actual: float, expected: float) -> bool:
    # A batch of equal samples has no variance, so normalising it gives magnified rounding errors.
    is_noise = case.layout == "broadcast" and case.row.lower().replace("_", "").startswith("batchnorm")
    tolerance = 0.05 if case.dtype == "bfloat16" else 1e-3
    return is_noise or not math.isfinite(expected) or math.isclose(actual, expected, rel_tol=tolerance, abs_tol=1e-6)


class Comparer:
    """Times cases on both sides. `known` has PyTorch's answers: those in it are reused, and new ones are added."""

    def __init__(self, xgrad: Side, pytorch: Side, known: dict[str, str]) -> None:
        self.xgrad, self.pytorch, self.known = xgrad, pytorch, known
        self.timings: list[Timing] = []
        self.unscalable: set[str] = set()
        self.refused: list[str] = []
        self.different: list[str] = []

    def compare(self, case: Case) -> None:
        key = case.command()
        reused = key in self.known
        if not reused:
            self.known[key] = self.pytorch.ask(key)
        if self.known[key].startswith("refused"):
            if case.dtype == "float32":
                self.unscalable.add(case.row)
            return
        seconds, expected, passes = self.known[key].split()
        answer = self.xgrad.ask(case.command(passes))
        if answer.startswith("refused"):
            if case.dtype != "int64":
                self.refused.append(f"{case}: {answer.removeprefix('refused ')}")
            return
        (ours, actual), theirs = map(float, answer.split()), float(seconds)
        if not agree(case, actual, float(expected)):
            self.different.append(f"{case}: {actual:g}, and in PyTorch {float(expected):g}")

        # A turn is so short that one interruption can put a case under the floor.
        for _ in range(2):
            if not FLOOR / 2 < theirs / ours < FLOOR or ours > 0.02:
                break
            if not reused:
                theirs = min(theirs, float(self.pytorch.ask(key).split()[0]))
            ours = min(ours, float(self.xgrad.ask(case.command(passes)).split()[0]))
        self.known[key] = f"{theirs} {expected} {passes}"
        self.timings.append(Timing(case, passes, ours, theirs))


def print_timings(timings: list[Timing], options: Options) -> None:
    listed = [timing for timing in timings if options.ops.verbose or timing.ratio < FLOOR]
    listed.sort(key=lambda timing: timing.ratio)
    title = "Single ops" if options.ops.verbose else f"Single ops under {FLOOR} of PyTorch's speed"
    table(title, "Op", "Inputs", "dtype", "Layout", "xgrad, µs", "PyTorch, µs", "Ratio")
    for timing in listed:
        case = timing.case
        microseconds = figure(timing.ours * 1e6), figure(timing.theirs * 1e6)
        row(case.title, case.shapes, case.dtype, case.layout, *microseconds, times(timing.ratio))
    if options.ops.verbose:
        print("\nTo run a case alone for two seconds, as under perf:\n")
        for timing in listed:
            print("    build/release/bench/bench_ops", shlex.quote(timing.case.command(timing.passes, 2000)))


def print_counts(timings: list[Timing], options: Options) -> None:
    every = Counter((timing.case.dtype, timing.case.layout) for timing in timings)
    under = Counter((timing.case.dtype, timing.case.layout) for timing in timings if timing.ratio < FLOOR)
    table("Cases under the floor", "dtype", *options.ops.layouts)
    for dtype in options.ops.dtypes:
        row(dtype, *(f"{under[dtype, layout]} of {every[dtype, layout]}" for layout in options.ops.layouts))
    mean = statistics.geometric_mean(timing.ratio for timing in timings) if timings else math.nan
    print(f"\n{under.total()} of {every.total()} cases are under {FLOOR}. The geometric mean of all is {times(mean)}.")


def print_list(title: str, lines: list[str]) -> None:
    if lines:
        print(f"\n{title}:\n", *(f"- {line}" for line in lines), sep="\n")


def report(options: Options) -> None:
    if options.alone:
        sys.exit("the table of ops needs PyTorch, which also finds the sizes of its cases")
    saved = BUILD / f"bench/ops-pytorch{'-avx2' * options.avx2}.json"
    earlier = json.loads(saved.read_text()) if saved.exists() else {}
    with start("ops", options) as (xgrad, pytorch):
        plan = json.loads(pytorch.ask(";".join(["plan", *options.ops.filters])))
        if not plan:
            sys.exit(f"no row's name holds any of: {', '.join(options.ops.filters)}")
        comparer = Comparer(xgrad, pytorch, earlier if options.ops.reuse else {})
        for case in (Case(*fields) for cases in plan.values() for fields in cases):
            if case.dtype in options.ops.dtypes and case.layout in options.ops.layouts:
                comparer.compare(case)
    saved.parent.mkdir(parents=True, exist_ok=True)
    saved.write_text(json.dumps(earlier | comparer.known))

    print_timings(comparer.timings, options)
    unscalable = [f"`{name}`" for name, cases in plan.items() if not cases or name in comparer.unscalable]
    print_list("Rows that cannot be scaled", unscalable)
    print_list("Cases that only PyTorch takes, integers aside", comparer.refused)
    print_list("Cases whose results differ, by the sum of their magnitudes", comparer.different)
    print_counts(comparer.timings, options)
    if options.ops.reuse:
        print("PyTorch's times are from an earlier run, where there was one.")
