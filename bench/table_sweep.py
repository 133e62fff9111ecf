"""the ratio over many widths and batch sizes of an MLP"""

from harness import Options, compare, row, start, table, times

WIDTHS = [8, 17, 33, 64, 127, 256, 511, 1024, 2048]
BATCHES = [1, 7, 32, 128, 1024]
MUST = 0.95


def report(options: Options) -> None:
    with start("steps", options) as sides:
        for threads in options.threads:
            title = f"Ratio for an MLP of W-W-W-10, on {threads} thread{'s' * (threads > 1)}"
            table(title, "W", *(f"Batch {batch}" for batch in BATCHES))
            for width in WIDTHS:
                loads = [f"mlp {batch} {width} {width} {width} 10" for batch in BATCHES]
                row(width, *(times(compare(sides, load, threads, options, turn=0.02).ratio, MUST) for load in loads))
