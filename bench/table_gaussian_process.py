"""the gradient of a Gaussian process's likelihood, by a Cholesky factor, and by solve and slogdet"""

from harness import Options, compare, figure, row, start, table, times

CASES = [("cholesky", 500, 64), ("cholesky", 500, 32), ("solve", 500, 64), ("cholesky", 50, 64), ("cholesky", 1500, 64)]


def report(options: Options) -> None:
    with start("gaussian_process", options) as sides:
        columns = [f"{side.name}, ms" for side in sides]
        table("Gaussian process", "Method", "Points", "dtype", "Threads", *columns, "Ratio", "Gradient gap")
        for method, points, bits in CASES:
            for threads in options.threads:
                result = compare(sides, f"{method} {points} {bits}", threads, options)
                milliseconds = [figure(seconds * 1e3) for seconds in result.seconds]
                ratio = times(result.ratio, 1)
                row(method, points, f"float{bits}", threads, *milliseconds, ratio, f"{result.loss_gap:.0e}")
