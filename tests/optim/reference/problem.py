"""The problem on which optimizers are compared with their references; parity.cpp has the same."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Case = dict[str, Any]

SHAPES = [[2, 3], [3]]
STEPS = 50
RECORDED = (1, 7, STEPS)


def split(flat: Array, shapes: list[list[int]]) -> list[Array]:
    ends = np.cumsum([math.prod(shape) for shape in shapes])
    return [part.reshape(shape) for part, shape in zip(np.split(flat, ends[:-1]), shapes, strict=True)]


def start(shapes: list[list[int]]) -> Array:
    i = np.arange(sum(math.prod(shape) for shape in shapes))
    return np.cos(1.0 + i * i)


def gradient(p: Array, step: int) -> Array:
    i = np.arange(p.size)
    return (0.5 + 0.1 * i) * p + np.sin(step * (1.0 + 0.1 * i) + i * i)


def rounded(values: Any) -> Any:
    return np.round(np.asarray(values, dtype=np.float64), 13).tolist()


def drift(exact: Case, single: Case) -> Case:
    """How far a reference in float32 strays from itself in float64."""
    gaps = [np.subtract(values, single["after_step"][step]) for step, values in exact["after_step"].items()]
    return {"float32_drift": float(f"{np.abs(gaps).max():.2g}")}


def variations(table: dict[str, Case]) -> Iterator[tuple[str, Case]]:
    """Each optimizer at its defaults, and then with each option changed. A dict changes several together."""
    for name, changes in table.items():
        yield name, {}
        for option, value in changes.items():
            yield name, value if isinstance(value, dict) else {option: value}


def write(name: str, source: str, cases: list[Case]) -> None:
    lines = ",\n".join(json.dumps(case, separators=(",", ":")) for case in cases)
    Path(__file__).with_name(name).write_text(f'{{"source": "{source}", "cases": [\n{lines}\n]}}\n')
