"""Reads the rows that table_ops.py times, as PyTorch functions: from the tests' two tables, and from the extra one."""

import importlib.util
import math
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, NamedTuple

import torch
import torch.nn.functional as F
from harness import BENCH

TESTS = BENCH.parent / "tests"
RANGES = {"": (-2, 2), "+": (0.2, 3), "~": (-0.9, 0.9)}


class Input(NamedTuple):
    shape: tuple[int, ...]
    low: float
    high: float
    dtype: str | None = None  # for indices and masks; other inputs take the case's
    layout: str = "contiguous"

    def describe(self, dtype: str) -> str:
        """As ops.cpp takes it."""
        low, high = self.low, self.high
        if dtype == "int64" and not self.dtype:
            low, high = math.ceil(3 * low), math.ceil(3 * high)
        return f"{'x'.join(map(str, self.shape)) or '()'} {low:g} {high:g} {self.dtype or dtype} {self.layout}"


class Row(NamedTuple):
    name: str
    table: Literal["ops", "layers", "extra"]
    make: Callable[[torch.dtype], Callable[..., Any]]
    input_sets: list[list[Input]]


@cache
def load_script(path: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location(Path(path).stem, TESTS / path)
    assert spec and spec.loader
    script = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(script)
    return script


def parse_input(word: str) -> Input:
    sizes, _, count = word.replace("each", "2x3").partition("<")
    shape = tuple(map(int, re.findall(r"\d+", sizes)))
    return Input(shape, 0, int(count), "int64") if count else Input(shape, *RANGES[sizes[len(sizes.rstrip("+~")) :]])


def op_row(table: Literal["ops", "extra"], code: str, inputs: str) -> Row:
    names = load_script("autograd/reference/ops.py").SCOPE | {"F": F}
    body = f"y = a.clone(); {code}; return y" if code.startswith("y") else f"return {code}"
    exec(f"def call(a, b=None, c=None): {body}", names)
    return Row(f"{code} on {inputs}", table, lambda _: names["call"], [[parse_input(word) for word in inputs.split()]])


def op_rows(table: Literal["ops", "extra"], source: Path) -> list[Row]:
    found = re.findall(r'\{"([^"]+)",\s+"([^"]+)",\s+(?:OP|WRITE)', source.read_text())
    return [op_row(table, code, inputs) for code, inputs in found]


def layer_input(kind: str | int, shape: list[int]) -> Input:
    if isinstance(kind, int):
        return Input(tuple(shape), 0, kind, "int64")
    if kind == "mask":
        return Input(tuple(shape), 0, 4 / 3, "bool")
    return Input(tuple(shape), *{"real": (-2, 2), "probability": (1 / 16, 15 / 16)}[kind])


def layer_rows() -> list[Row]:
    """The functions, and the modules without parameters. A parameter would tie a row to its tiny sizes."""
    rows = []

    def collect(name: str, make: Callable[[], Any], call: Callable[..., Any], *sets: list[Any]) -> None:
        def bind(dtype: torch.dtype) -> Callable[..., Any]:
            module = make().to(dtype) if dtype.is_floating_point else make()
            return lambda *inputs: call(module, *inputs)

        if not list(make().parameters()):
            rows.append(Row(name, "layers", bind, [[layer_input(*spec) for spec in specs] for specs in sets]))

    script = load_script("nn/reference/table.py")
    vars(script)["module"] = collect  # every row of that script goes through this function
    for name, add_rows in list(vars(script).items()):  # a warning adds a name
        if name.endswith("_rows"):
            add_rows()
    return rows


def read_rows() -> dict[str, Row]:
    rows = op_rows("ops", TESTS / "autograd/op_table.cpp") + layer_rows()
    return {row.name: row for row in rows + op_rows("extra", BENCH / "ops/extra_table.cpp")}
