"""SciPy's side of table_fitting.py: `fitting_scipy.py METHOD` fits the cases of nist.py on the standard input.

Its defaults do not reach six digits, so it gets tolerances near rounding, and exact Jacobians from complex steps.
"""

import sys
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import cos, exp, pi, sin
from scipy.optimize import least_squares


def peak(b: Any, x: Any) -> Any:
    return b[0] * exp(-(((x - b[1]) / b[2]) ** 2))


def wave(b: Any, angle: Any) -> Any:
    return b[0] * cos(angle) + b[1] * sin(angle)


def cubic_ratio(b: Any, x: Any) -> Any:
    return (b[0] + x * (b[1] + x * (b[2] + x * b[3]))) / (1 + x * (b[4] + x * (b[5] + x * b[6])))


# By the start of the problem's name.
MODELS: dict[str, Callable[[Any, Any], Any]] = {
    "Bennett5": lambda b, x: b[0] * (b[1] + x) ** (-1 / b[2]),
    "BoxBOD": lambda b, x: b[0] * (1 - exp(-b[1] * x)),
    "Chwirut": lambda b, x: exp(-b[0] * x) / (b[1] + b[2] * x),
    "DanWood": lambda b, x: b[0] * x ** b[1],
    "ENSO": lambda b, x: (
        b[0] + wave(b[1:], pi * x / 6) + wave(b[4:], 2 * pi * x / b[3]) + wave(b[7:], 2 * pi * x / b[6])
    ),
    "Eckerle4": lambda b, x: b[0] / b[1] * exp(-0.5 * ((x - b[2]) / b[1]) ** 2),
    "Gauss": lambda b, x: b[0] * exp(-b[1] * x) + peak(b[2:], x) + peak(b[5:], x),
    "Hahn1": cubic_ratio,
    "Kirby2": lambda b, x: (b[0] + x * (b[1] + x * b[2])) / (1 + x * (b[3] + x * b[4])),
    "Lanczos": lambda b, x: b[0] * exp(-b[1] * x) + b[2] * exp(-b[3] * x) + b[4] * exp(-b[5] * x),
    "MGH09": lambda b, x: b[0] * x * (x + b[1]) / (x * (x + b[2]) + b[3]),
    "MGH10": lambda b, x: b[0] * exp(b[1] / (x + b[2])),
    "MGH17": lambda b, x: b[0] + b[1] * exp(-x * b[3]) + b[2] * exp(-x * b[4]),
    "Misra1a": lambda b, x: b[0] * (1 - exp(-b[1] * x)),
    "Misra1b": lambda b, x: b[0] * (1 - (1 + b[1] * x / 2) ** -2),
    "Misra1c": lambda b, x: b[0] * (1 - (1 + 2 * b[1] * x) ** -0.5),
    "Misra1d": lambda b, x: b[0] * b[1] * x / (1 + b[1] * x),
    "Nelson": lambda b, x: b[0] - b[1] * x[0] * exp(-b[2] * x[1]),
    "Rat42": lambda b, x: b[0] / (1 + exp(b[1] - b[2] * x)),
    "Rat43": lambda b, x: b[0] / (1 + exp(b[1] - b[2] * x)) ** (1 / b[3]),
    "Roszman1": lambda b, x: b[0] - b[1] * x - np.arctan(b[2] / (x - b[3])) / pi,
    "Thurber": cubic_ratio,
}


def answer(line: str, method: str) -> list[float]:
    name, *words = line.split()
    numbers = map(float, words)
    start, y, x = (np.array([next(numbers) for _ in range(int(next(numbers)))]) for _ in range(3))
    x = x.reshape(-1, len(y)).squeeze()
    model = next(model for prefix, model in MODELS.items() if name.startswith(prefix))

    def solve() -> Any:
        tight = {"ftol": 1e-15, "xtol": 1e-15, "gtol": 1e-15, "max_nfev": 10_000}
        return least_squares(lambda b: model(b, x) - y, start, jac="cs", diff_step=1e-10, method=method, **tight)

    fit = solve()
    errors = np.linalg.norm(np.linalg.pinv(fit.jac), axis=1) * np.sqrt(2 * fit.cost / (len(y) - len(start)))
    return [min(timeit.repeat(solve, number=1, repeat=3)), fit.nfev, *fit.x, *errors]


if __name__ == "__main__":
    np.seterr(all="ignore")
    for case in sys.stdin:
        print(*answer(case, sys.argv[1]))
