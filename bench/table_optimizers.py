"""the step of every elementwise optimizer, beside PyTorch's fastest form of it"""

import math

from harness import Options, compare, figure, row, start, table, times

IN_PYTORCH = [
    "SGD",
    "SGD+momentum",
    "Adam",
    "AdamW",
    "Adadelta",
    "Adagrad",
    "Adamax",
    "ASGD",
    "NAdam",
    "RAdam",
    "RMSprop",
    "Rprop",
]
# LaProp is the user's rule of examples/custom_optimizer.cpp.
OURS_ALONE = ["AdamWeightDecayX", "Yogi", "DiffGrad", "Lion", "AdaBelief", "AdEMAMix", "ScheduleFreeAdamW", "LaProp"]
# The sizes, the unit, and the ratio that must be reached.
SHAPES = [("1000 256", 1e-6, 10), (f"16 {2**21}", 1e-3, 0.95)]


def report(options: Options) -> None:
    with start("optimizers", options) as sides:
        for threads in options.threads:
            title = f"The optimizer's step on 1000 tensors of 256, and on 16 of 2^21, on {threads} thread"
            columns = "Many: xgrad, µs", "PyTorch", "Ratio", "Large: xgrad, ms", "PyTorch", "Ratio"
            table(title + "s" * (threads > 1), "Optimizer", *columns)
            for name in IN_PYTORCH + OURS_ALONE:
                cells = []
                for sizes, unit, must in SHAPES:
                    taking_part = sides if name in IN_PYTORCH else sides[:1]
                    result = compare(taking_part, f"{name} {sizes}", threads, options, turn=0.05)
                    ours, theirs = [*result.seconds, math.nan][:2]
                    cells += [figure(ours / unit), figure(theirs / unit), times(result.ratio, must)]
                row(name, *cells)
