"""NIST's nonlinear regression problems (StRD), read from a folder of their .dat files.

A side gets each case as a line: the name, and then the start, y and x, each as its length and its numbers. It answers
with a line of the seconds, the number of evaluations, the parameters and their standard errors.
"""

import math
import re
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Case:
    name: str
    start: list[float]
    y: list[float]
    x: list[float]  # one predictor after another
    certified: list[float]
    deviations: list[float]

    def line(self) -> str:
        return " ".join([self.name, *(str(n) for part in (self.start, self.y, self.x) for n in (len(part), *part))])


def read_cases(folder: Path) -> list[Case]:
    cases = []
    for path in sorted(folder.glob("*.dat")):
        text = path.read_text()
        parameters = [map(float, row.split()) for row in re.findall(r"^\s*b\d+ =(.*)$", text, re.MULTILINE)]
        first, second, certified, deviations = map(list, zip(*parameters, strict=True))
        rows = [map(float, row.split()) for row in text.rsplit("Data:", 1)[1].splitlines()[1:] if row.strip()]
        y, *predictors = map(list, zip(*rows, strict=True))
        y = [math.log(value) for value in y] if path.stem == "Nelson" else y
        x = [value for column in predictors for value in column]
        cases += [Case(path.stem, start, y, x, certified, deviations) for start in (first, second)]
    return cases


def digits(found: list[float], certified: list[float]) -> float:
    """The fewest correct digits among the numbers. NIST certifies eleven."""
    errors = [abs(a / b - 1) if math.isfinite(a) else 1 for a, b in zip(found, certified, strict=True)]
    return -math.log10(max(*errors, 1e-11))
