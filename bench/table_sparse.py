"""a training step on 2000 rows of a sparse embedding, beside PyTorch's"""

import math

from harness import Options, compare, figure, row, start, table, times

# The optimizer, the table's rows, and the ratio that must be reached.
CASES = [("SparseAdam", 10**4, 0), ("SparseAdam", 10**5, 0), ("SparseAdam", 10**6, 2)]
CASES += [("SGD", 10**6, 0), ("Adagrad", 10**6, 0)]


def report(options: Options) -> None:
    with start("sparse", options) as sides:
        for threads in options.threads:
            title = f"zero_grad, forward, backward and step on 2000 rows of 64, on {threads} thread"
            table(title + "s" * (threads > 1), "Optimizer", "Rows in the table", "xgrad, µs", "PyTorch", "Ratio")
            for name, rows, must in CASES:
                result = compare(sides, f"{name} {rows}", threads, options)
                ours, theirs = [*result.seconds, math.nan][:2]
                row(name, f"{rows:,}", figure(ours * 1e6), figure(theirs * 1e6), times(result.ratio, must))
