"""PyTorch's side of table_ops.py. It takes the commands of ops.cpp, and adds to its answer the passes that it timed:
only "forward", if the row has no gradient. One more command gives the cases of the rows whose names hold a filter:

    plan;FILTER;FILTER...
"""

import contextlib
import json
import math
import re
import sys
import time
import warnings
from collections.abc import Callable
from functools import cache, lru_cache

import torch
from op_rows import Row, read_rows
from op_scaling import layouts
from table_ops import DTYPES, Case
from torch import Tensor

ELEMENTS = 250_000


def cases_of(row: Row) -> list[Case]:
    full = layouts(row, ELEMENTS)
    # In the dtypes that BLAS lacks, one product of the full size can take a second.
    is_product = re.search(r"\.(matmul|b?mm)\(|^linear|^attention", row.name)
    reduced = layouts(row, ELEMENTS // 8) if is_product else full
    return [
        Case(row.name, dtype, layout, [x.describe(dtype) for x in inputs])
        for dtype in DTYPES
        for layout, inputs in (full if dtype.startswith("float") else reduced).items()
    ]


@cache
def uniform() -> Tensor:
    return torch.rand(2**21, generator=torch.Generator().manual_seed(0)).double()


@lru_cache(100)
def make_input(text: str, place: int) -> Tensor:
    sizes, low, high, name, layout = text.split()
    shape = [int(size) for size in re.findall(r"\d+", sizes)]
    dtype = getattr(torch, name)
    x = uniform().narrow(0, 100_003 * place, math.prod(shape)).view(shape) * (float(high) - float(low)) + float(low)
    x = (x if dtype.is_floating_point else x.floor()).to(dtype)
    if layout == "transposed":
        x = x.mT.contiguous().mT
    if layout == "expanded":
        x = x[:1].expand(shape)
    return x.detach().requires_grad_(dtype.is_floating_point)


def best_time(call: Callable[[], object], budget: float) -> float:
    seconds: list[float] = []
    spent = 0.0
    while len(seconds) < 2 or spent < budget:
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
        spent += seconds[-1]
    return min(seconds)


def time_case(row: Row, dtype: str, texts: list[str], budget: float) -> str:
    function = row.make(getattr(torch, dtype))
    inputs = [make_input(text, place) for place, text in enumerate(texts)]
    leaves = [x for x in inputs if x.requires_grad]
    torch.default_generator.manual_seed(0)
    result = function(*inputs)
    outputs = result if isinstance(result, tuple) else (result,)
    magnitude = sum(y.detach().double().abs().sum().item() for y in outputs)
    if all(y.requires_grad for y in outputs):
        ones = [torch.ones(y.shape, dtype=y.dtype) for y in outputs]
        # PyTorch has no gradient for some of what it computes, such as floor_divide.
        with contextlib.suppress(RuntimeError):
            seconds = best_time(lambda: torch.autograd.grad(function(*inputs), leaves, ones, allow_unused=True), budget)
            return f"{seconds} {magnitude} both"
    return f"{best_time(lambda: function(*inputs), budget)} {magnitude} forward"


def answer(rows: dict[str, Row], line: str) -> str:
    match line.rstrip("\n").split(";"):
        case ["plan", *filters]:
            chosen = [row for name, row in rows.items() if not filters or any(text in name for text in filters)]
            return json.dumps({row.name: cases_of(row) for row in chosen})
        case [milliseconds, name, dtype, _, *inputs]:
            try:
                return time_case(rows[name], dtype, inputs, float(milliseconds) / 1e3)
            except (RuntimeError, IndexError, ValueError, TypeError) as error:
                return f"refused {str(error).splitlines()[0]}"
    sys.exit(f"cannot do {line!r}")


def main() -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    rows = read_rows()
    for line in sys.argv[1:] or sys.stdin:
        print(answer(rows, line), flush=True)


if __name__ == "__main__":
    main()
