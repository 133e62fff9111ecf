"""Writes ops.json: what PyTorch gives for each row of ../op_table.cpp, on the inputs that ../ops.cpp also makes."""

import contextlib
import json
import math
import re
import warnings
from pathlib import Path
from typing import Any

import torch

HERE = Path(__file__).parent
RANGES = {"": (-2.0, 2.0), "+": (0.2, 3.0), "~": (-0.9, 0.9)}
DTYPES = {
    "bool": torch.bool,
    "uint8": torch.uint8,
    "int32": torch.int32,
    "int64": torch.int64,
    "float16": torch.float16,
    "bfloat16": torch.bfloat16,
    "float32": torch.float32,
    "float64": torch.float64,
}
NAMES = list(DTYPES.values())
# An op of two inputs meets every pair of the first nine.
SPECIAL = [math.nan, math.inf, -math.inf, 0.0, 1.0, -1.0, 2.5, -1e30, 1e-30]
SPECIAL += [-0.0, 1e30, 1e-40, 1e-4, -1e-4, 0.5, -20.0, 88.5, -100.0, 12345.678]
RESIZED = {"empty": {2: 0}, "large": {2: 37, 3: 67}}
VARIANTS = ["plain", "ties", "nan", "inf", "empty", "scalar", "large", *list(DTYPES)[:6]]
# The variants in which PyTorch is no reference, for the rows that match.
LEFT_OUT = {
    "dominant|definite": ["nan", "inf"],  # where a NaN spreads in a factorization depends on the LAPACK
    "matrix_exp": ["float16", "bfloat16"],  # it has no correct digit
    "polygamma": ["inf"],  # it gives NaN, and the limit is 0
}


def dominant(a: torch.Tensor) -> torch.Tensor:
    m, n = a.size(-2), a.size(-1)
    small = a / (4 * max(m, n))
    return small + torch.eye(m, n, dtype=small.dtype) * torch.linspace(2, 4, n, dtype=small.dtype)


# What a row's code may use beside its inputs. The table in C++ explains the last three.
SCOPE: dict[str, Any] = {
    "torch": torch,
    "tensor": torch.tensor,
    "inf": math.inf,
    "pad": torch.nn.functional.pad,
    "one_hot": torch.nn.functional.one_hot,
    "dominant": dominant,
    "definite": lambda a: dominant(a + a.mT),
    "bins": lambda a: (a > -0.6).long() + (a > 0.6),
}


def evaluate(code: str, inputs: list[torch.Tensor]) -> torch.Tensor:
    names = SCOPE | dict(zip("abc", inputs, strict=False)) | {"y": inputs[0].clone()}
    exec(code if code.startswith("y") else f"y = {code}", names)
    result: torch.Tensor = names["y"]
    return result


def make_input(word: str, k: int, count: int, variant: str) -> torch.Tensor:
    if variant == "special":
        n = len(SPECIAL) if count == 1 else 9
        return torch.tensor([SPECIAL[i // n**k % n] for i in range(n**count)])
    sizes = word.rstrip("+~")
    low, high = RANGES[word[len(sizes) :]]
    shape = [RESIZED.get(variant, {}).get(int(n), int(n)) for n in re.findall(r"\d+", sizes.replace("each", "2x3"))]
    i = torch.arange(1 if variant == "scalar" else math.prod(shape))
    x = low + (high - low) * (((31 * i * i + 7919 * i + 2977 * k + 1234) % 10007).double() + 0.5) / 10007
    if variant == "ties":
        x = x.round()
    elif variant == "nan":
        x[i == 1] = math.nan
    elif variant == "inf":
        x[i == 1] = math.inf
        x[i == 3 + k] = -math.inf
    elif variant == "bool":
        x = x > 0.1
    elif variant in ("uint8", "int32", "int64"):
        x = (3 * (x.abs() if variant == "uint8" else x)).round()
    return x.to(DTYPES.get(variant, torch.float64)).reshape([] if variant == "scalar" else shape)


def weights(like: torch.Tensor) -> torch.Tensor:
    return (1.5 + torch.sin(1.7 * torch.arange(like.numel(), dtype=torch.float64))).reshape(like.shape)


def number(value: float, digits: int) -> float | str:
    if not math.isfinite(value):
        return str(value)
    return int(value) if value == int(value) and abs(value) < 1e6 else float(f"{value:.{digits}g}")


def describe(x: torch.Tensor, variant: str) -> Any:
    """Every element, or to keep the file small one weighted sum."""
    x = x.detach().double()
    if variant in ("plain", "special"):
        return [number(value, 12 if variant == "plain" else 7) for value in x.flatten().tolist()]
    return number((x.nan_to_num(7.0, 11.0, -13.0) * weights(x)).sum().item(), 5 if "16" in variant else 12)


def run(code: str, words: list[str], variant: str) -> list[Any] | None:
    """The result's dtype, shape and values, then the inputs' gradients; or None if PyTorch refuses."""
    inputs = [make_input(word, k, len(words), variant) for k, word in enumerate(words)]
    differentiate = variant not in ("nan", "inf", "bool", "uint8", "int32", "int64")
    try:
        y = evaluate(code, [x.requires_grad_(differentiate) for x in inputs])
    except (RuntimeError, IndexError, ValueError, TypeError):
        if variant == "plain":
            raise
        return None
    if (code, variant) == ("a % b", "special"):  # In float32 PyTorch overflows on the way, and gives NaN.
        y = (inputs[0].double() % inputs[1].double()).float()
    result = [NAMES.index(y.dtype), list(y.shape), describe(y, variant)]
    # PyTorch has no gradient for some of what it computes, such as floor_divide.
    with contextlib.suppress(RuntimeError):
        for grad in torch.autograd.grad(y, inputs, weights(y).to(y.dtype), materialize_grads=True):
            finite = variant == "special" or bool(grad.isfinite().all())
            result.append(describe(grad, variant) if finite else None)
    return result


def second_derivatives(code: str, words: list[str]) -> list[Any] | None:
    """The gradients of a weighted sum of the gradients; or None if the row is linear, or PyTorch has none."""
    inputs = [make_input(word, k, len(words), "plain").requires_grad_() for k, word in enumerate(words)]
    try:
        y = evaluate(code, inputs)
        grads = torch.autograd.grad(y, inputs, weights(y).to(y.dtype), create_graph=True, materialize_grads=True)
        total = torch.stack([(grad * weights(grad)).sum() for grad in grads]).sum()
        seconds = torch.autograd.grad(total, inputs, materialize_grads=True)
    except RuntimeError:
        return None
    return [describe(second, "second") for second in seconds] if any(second.any() for second in seconds) else None


def promotions(code: str) -> str:
    """A digit for the result's dtype, or "-", for each pair of dtypes and each side being a scalar tensor or not."""
    digits = ""
    for shapes in (([1], [1]), ([1], []), ([], [1]), ([], [])):
        for a in NAMES:
            for b in NAMES:
                try:
                    y = evaluate(code, [torch.ones(shapes[0], dtype=a), torch.ones(shapes[1], dtype=b)])
                    digits += str(NAMES.index(y.dtype))
                except RuntimeError:
                    digits += "-"
    return digits


def main() -> None:
    warnings.simplefilter("ignore")
    table: dict[str, Any] = {"special values": [number(value, 9) if value else value for value in SPECIAL]}
    for code, spec in re.findall(r'\{"([^"]+)",\s+"([^"]+)",\s+(?:OP|WRITE)', (HERE / "../op_table.cpp").read_text()):
        variants = VARIANTS + (["special"] if "each" in spec else [])
        for pattern, left_out in LEFT_OUT.items():
            variants = [variant for variant in variants if not (variant in left_out and re.search(pattern, code))]
        row: dict[str, Any] = {variant: run(code, spec.split(), variant) for variant in variants}
        row["second"] = second_derivatives(code, spec.split())
        if spec.count("each") == 2:
            row["promotions"] = promotions(code)
        table[f"{code} on {spec}"] = {key: value for key, value in row.items() if value is not None}
    lines = (f"{json.dumps(key)}:{json.dumps(row, separators=(',', ':'))}" for key, row in table.items())
    (HERE / "ops.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
