"""peak memory, at ten times the batch too, and memory over a long run with changing shapes"""

from dataclasses import replace

from harness import Options, Side, compare, figure, row, start, table, times


def peak(side: Side, workload: str, threads: int) -> float:
    """The megabytes that a fresh process grows by, not counting pages of its code."""
    side.ask("info")  # waits until it has started
    side.ask(f"threads {threads}")
    idle = side.megabytes("RssAnon")
    side.ask(f"load {workload}")
    side.run(7)
    return side.megabytes("VmHWM") - side.megabytes("RssFile") - idle


def peaks(options: Options, threads: int) -> None:
    columns = "MB", "At ten times the batch", "Growth of memory", "Growth of a step's time"
    table("Peak memory above the idle process", "Workload", "Library", *columns)
    for kind, batch in [("cnn", 64), ("gpt", 16)]:
        small, large = f"{kind} {batch}", f"{kind} {10 * batch}"
        with start("steps", options) as sides, start("steps", options) as twins:
            for side, twin in zip(sides[:2], twins[:2], strict=True):
                before, after = peak(side, small, threads), peak(twin, large, threads)
                result = compare([side], small, threads, options, beside=(twin, large))
                growth = after / before, result.beside / result.seconds[0]
                row(kind, side.name, figure(before), figure(after), *map(times, growth))


def long_run(options: Options, threads: int) -> None:
    stride = 2_000 if options.quick else 20_000
    marks = [f"{stride * turn:,} steps" for turn in range(1, 6)]
    table("Memory above the idle process, with a new batch size at every step", "After", *marks, "`empty_cache()`")
    with start("steps", replace(options, alone=True)) as (side,):
        side.ask(f"threads {threads}")
        idle = side.megabytes("RssAnon")
        side.ask("load varying 1024 16 48 10")
        sizes = []
        for command in [f"run {stride}"] * len(marks) + ["release"]:
            side.ask(command)
            sizes.append(side.megabytes("RssAnon") - idle)
        row("MB", *map(figure, sizes))


def report(options: Options) -> None:
    peaks(options, options.threads[-1])
    long_run(options, options.threads[-1])
