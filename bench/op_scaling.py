"""Enlarges a row's tiny inputs, and lays them out in the four ways that table_ops.py times.

A resizing sets some dimensions of the inputs to one size n. The first that PyTorch accepts is taken, with the n at
which the largest input or result has about the wanted number of elements.
"""

import math
from collections.abc import Iterator
from itertools import combinations

import torch
from op_rows import Input, Row

NARROW = range(2, 9)
# Which dimensions grow, as pairs of an input's place and a dimension of it.
Resizing = set[tuple[int, int]]


def resize(inputs: list[Input], resizing: Resizing, n: int) -> list[Input]:
    return [
        x._replace(shape=tuple(n if (place, dim) in resizing else size for dim, size in enumerate(x.shape)))
        for place, x in enumerate(inputs)
    ]


def equal_sizes(inputs: list[Input], kept: int | None = None) -> Iterator[Resizing]:
    """In the op table, dimensions that must match have the same size. So those of a size grow together, most first."""
    sizes = sorted({size for x in inputs for size in x.shape if size > 1 and size != kept}, reverse=True)
    for count in range(len(sizes), 0, -1):
        for chosen in combinations(sizes, count):
            yield {(place, dim) for place, x in enumerate(inputs) for dim, size in enumerate(x.shape) if size in chosen}


def batches(inputs: list[Input]) -> Iterator[Resizing]:
    """A layer's batch grows: in its first input, and in as few of the others as need it."""
    places = [place for place, x in enumerate(inputs) if x.shape[:1] == inputs[0].shape[:1]]
    fewest = len(places) if inputs[0].shape[0] == 1 else 1  # a batch of 1 would be broadcast
    for count in range(fewest, len(places) + 1):
        yield {(place, 0) for place in places[:count]}


def element_counts(row: Row, inputs: list[Input]) -> list[int]:
    tensors = [torch.full(x.shape, 0 if x.dtype else 0.5, dtype=getattr(torch, x.dtype or "float32")) for x in inputs]
    result = row.make(torch.float32)(*tensors)
    return [x.numel() for x in (*tensors, *(result if isinstance(result, tuple) else [result]))]


def enlarge(row: Row, inputs: list[Input], resizings: Iterator[Resizing], elements: int) -> list[Input] | None:
    for resizing in resizings:
        try:
            small, large = (element_counts(row, resize(inputs, resizing, n)) for n in (10, 20))
        except (RuntimeError, IndexError, ValueError):
            continue
        # Each count is a power of n, which doubling n shows.
        powers = [(count, round(math.log2(count / half))) for half, count in zip(small, large, strict=True) if half]
        n = min(20 * (elements / count) ** (1 / power) for count, power in powers if power > 0)
        return resize(inputs, resizing, 2 * max(1, round(n / 2)))
    return None


def largest(inputs: list[Input]) -> Input:
    """The largest input, leaving aside indices and masks."""
    return max(inputs, key=lambda x: (x.dtype is None, math.prod(x.shape)))


def is_narrow(x: Input) -> bool:
    return len(x.shape) > 1 and x.shape[-1] in NARROW


def enlarged_sets(row: Row, elements: int) -> Iterator[list[Input] | None]:
    """The row's inputs at size: with a wide last dimension, and then with a narrow one."""
    first = row.input_sets[0]
    if row.table == "extra":
        yield first
    elif row.table == "ops":
        yield enlarge(row, first, equal_sizes(first), elements)
        if largest(first).shape:
            yield enlarge(row, first, equal_sizes(first, kept=largest(first).shape[-1]), elements)
    else:
        sets = [inputs for inputs in row.input_sets if inputs[0].shape and all(all(x.shape) for x in inputs)]
        wide = sorted((s for s in sets if not is_narrow(s[0])), key=lambda inputs: math.prod(inputs[0].shape))
        if not wide and len({x.shape for x in first}) == 1:
            yield enlarge(row, first, equal_sizes(first), elements)
        for inputs in wide[-1:] + [s for s in sets if is_narrow(s[0])][:1]:
            yield enlarge(row, inputs, batches(inputs), elements)


def layouts(row: Row, elements: int) -> dict[str, list[Input]]:
    """The inputs for each layout that the row can take."""
    result: dict[str, list[Input]] = {}
    for inputs in filter(None, enlarged_sets(row, elements)):
        result.setdefault("narrow" if is_narrow(largest(inputs)) else "contiguous", inputs)
    if not result:
        return result
    first, *others = result.get("contiguous") or result["narrow"]
    if len(first.shape) > 1:
        result["transposed"] = [first._replace(layout="transposed"), *others]
        if row.name.count("each") == 2:
            result["broadcast"] = [first, others[0]._replace(shape=(first.shape[0], 1))]
        elif row.table != "extra":
            result["broadcast"] = [first._replace(layout="expanded"), *others]
    return result
