"""Writes values.json: PyTorch's factories, random draws, distributions and printing, for ../values.cpp."""

import json
import math
from collections.abc import Callable
from pathlib import Path

import torch
from torch import tensor
from torch.distributions import Categorical, Normal, kl_divergence

INF = math.inf
F64 = torch.float64
WEIGHTS = tensor([[0.1, 0.0, 2.0, 0.7], [3.0, 1.0, 1.0, 0.5]])
NORMAL = Normal(tensor([[0.5], [-1.0]]), tensor([0.3, 1.0, 2.0]))
BY_PROBS = Categorical(probs=WEIGHTS)
BY_LOGITS = Categorical(logits=tensor([[0.5, -INF, 2.0, -1.0], [0.0, 1.0, 3.0, -2.0]]))

DRAWS: dict[str, Callable[[], torch.Tensor]] = {
    "rand": lambda: torch.rand(2, 3),
    "rand float64": lambda: torch.rand(5, dtype=F64),
    "rand float16": lambda: torch.rand(5, dtype=torch.float16),
    "rand bfloat16": lambda: torch.rand(5, dtype=torch.bfloat16),
    "rand long": lambda: torch.rand(2000)[-4:],
    "rand_like": lambda: torch.rand_like(WEIGHTS),
    "randn short": lambda: torch.cat([torch.randn(3), torch.randn(4)]),
    "randn 16": lambda: torch.randn(16),
    "randn 37": lambda: torch.randn(37),
    "randn float64": lambda: torch.cat([torch.randn(3, dtype=F64), torch.randn(19, dtype=F64)]),
    "randn_like": lambda: torch.randn_like(WEIGHTS),
    "randint": lambda: torch.randint(-3, 10, (2, 4)),
    "randint wide": lambda: torch.randint(2**40, (4,)),
    "randint 2^30": lambda: torch.randint(2**30, (4,), dtype=torch.int32),
    "randperm": lambda: torch.randperm(12),
    "uniform_": lambda: torch.empty(2, 3).uniform_(-2, 5),
    "uniform_ strided": lambda: torch.empty(2, 3).t().uniform_(),
    "normal_": lambda: torch.empty(20).normal_(1, 3),
    "bernoulli": lambda: torch.bernoulli(torch.linspace(0, 1, 20)),
    "multinomial": lambda: torch.multinomial(WEIGHTS, 3),
    "multinomial one": lambda: torch.multinomial(WEIGHTS[1], 1, replacement=True),
    "multinomial replacement": lambda: torch.multinomial(WEIGHTS, 9, replacement=True),
    "own generator": lambda: torch.rand(3, generator=torch.Generator().manual_seed(5)),
    "Normal sample": lambda: NORMAL.sample((3,)),
    "Normal rsample": lambda: NORMAL.rsample(),
    "Normal of numbers": lambda: Normal(1, 2).sample((4,)),
    "Normal log_prob": lambda: NORMAL.log_prob(tensor([0.1, -2.0, 3.0])),
    "Normal cdf": lambda: NORMAL.cdf(tensor(0.25)),
    "Normal entropy": lambda: NORMAL.entropy(),
    "Normal kl": lambda: kl_divergence(NORMAL, Normal(0.0, 1.5)),
    "Categorical sample": lambda: BY_PROBS.sample(),
    "Categorical samples": lambda: BY_LOGITS.sample((2, 4)),
    "Categorical log_prob": lambda: BY_PROBS.log_prob(tensor([[1], [2]])),
    "Categorical log_prob of logits": lambda: BY_LOGITS.log_prob(tensor([1, 2])),
    "Categorical entropy": lambda: torch.stack([BY_PROBS.entropy(), BY_LOGITS.entropy()]),
    "Categorical kl": lambda: kl_divergence(BY_PROBS, BY_LOGITS),
    "Categorical kl infinite": lambda: kl_divergence(Categorical(probs=WEIGHTS + 1), BY_LOGITS),
    "arange": lambda: torch.arange(5),
    "arange down": lambda: torch.arange(7, -4, -3),
    "arange floats": lambda: torch.arange(0, 1, 0.15),
    "arange empty": lambda: torch.arange(3, 3),
    "linspace": lambda: torch.linspace(-1, 2, 8),
    "linspace one": lambda: torch.linspace(3, 9, 1),
    "linspace integers": lambda: torch.linspace(0, 10, 4, dtype=torch.int64),
    "eye": lambda: torch.eye(2, 3),
    "full": lambda: torch.full((2,), 7),
    "full_like": lambda: torch.full_like(WEIGHTS, 7),
    "tensor mixed": lambda: tensor([[1, 2.5], [True, 4]]),
    "tensor booleans": lambda: tensor([True, False]),
}

PRINTED = [
    tensor(3.5),
    tensor([1.0, -20.0, 0.0]),
    tensor([[0.5, -1.25], [100.0, 3.0]], requires_grad=True),
    tensor([1e-5, 1.0, 0.0]),
    tensor([1.0, 2000.0]),
    tensor([math.nan, INF, -INF, 1.5]),
    tensor([math.nan, 2.0]),
    torch.zeros(2, 1, 2),
    tensor([[1, -200], [30, 4]]),
    tensor([True, False]),
    tensor([1, 2], dtype=torch.uint8),
    tensor([0.1, 0.2], dtype=torch.bfloat16),
    torch.zeros(0),
    torch.zeros(2, 0, dtype=torch.int64),
    torch.arange(30) / 8,
    torch.arange(8, dtype=F64).requires_grad_() * 0.5,
    torch.ones(2, requires_grad=True).log_softmax(0),
    torch.arange(2000),
    torch.arange(2000).view(2, 10, 100) / 4,
    torch.arange(1100).view(100, 11) * -1e6,
]


def draw(make: Callable[[], torch.Tensor]) -> dict[str, object]:
    torch.manual_seed(7)
    x = make()
    digits = 9 if x.dtype == torch.float32 else 17
    return {
        "dtype": str(x.dtype).removeprefix("torch."),
        "shape": list(x.shape),
        "values": [float(f"{v:.{digits}g}") if math.isfinite(v) else str(v) for v in x.flatten().tolist()],
        "next": torch.rand(()).item(),
    }


def main() -> None:
    table = {**{name: draw(make) for name, make in DRAWS.items()}, "printed": [str(x) for x in PRINTED]}
    lines = (f"{json.dumps(key)}: {json.dumps(row)}" for key, row in table.items())
    Path(__file__).with_name("values.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
