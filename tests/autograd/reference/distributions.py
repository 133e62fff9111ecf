"""Writes distributions.json: PyTorch's draws, densities, moments and gradients, for ../distributions.cpp."""

import json
import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import torch
from torch import Tensor
from torch import distributions as d


def matrix(a: Tensor) -> Tensor:
    return a.mT @ a / 50 + torch.eye(3, dtype=a.dtype)


# Each from two positive tensors, of shapes [2, 3] and [3].
KINDS: dict[str, Callable[[Tensor, Tensor], d.Distribution]] = {
    "Normal": lambda a, b: d.Normal(a, b),
    "LogNormal": lambda a, b: d.LogNormal(a / 20, b / 4),
    "Uniform": lambda a, b: d.Uniform(-a, b),
    "Exponential": lambda a, b: d.Exponential(a * b),
    "Laplace": lambda a, b: d.Laplace(a, b),
    "Gamma": lambda a, b: d.Gamma(a, b),
    "Beta": lambda a, b: d.Beta(a, b),
    "Dirichlet": lambda a, b: d.Dirichlet(a + b / 10),
    "StudentT": lambda a, b: d.StudentT(a, -b, b),
    "Poisson": lambda a, b: d.Poisson(a * b),
    "Bernoulli probs": lambda a, b: d.Bernoulli(probs=a / (a + b)),
    "Bernoulli logits": lambda a, b: d.Bernoulli(logits=a / 4 - b),
    "Categorical": lambda a, b: d.Categorical(probs=a * b),
    "covariance": lambda a, b: d.MultivariateNormal(a * b, covariance_matrix=matrix(a)),
    "precision": lambda a, b: d.MultivariateNormal(b, precision_matrix=matrix(a.unsqueeze(1))),
    "scale_tril": lambda a, b: d.MultivariateNormal(b, scale_tril=matrix(a).tril()),
    "Independent": lambda a, b: d.Independent(d.Laplace(a, b), 1),
}


def listed(x: Tensor) -> dict[str, object]:
    digits = 7 if x.dtype == torch.float32 else 11
    values = [float(f"{v:.{digits}g}") if math.isfinite(v) else str(v) for v in x.flatten().tolist()]
    return {"shape": list(x.shape), "values": values}


def record(make: Callable[[Tensor, Tensor], d.Distribution]) -> dict[str, object]:
    a = torch.tensor([[0.4, 1.5, 3.0], [30.0, 2.5, 9.0]], dtype=torch.float64, requires_grad=True)
    b = torch.tensor([2.0, 0.7, 1.2], dtype=torch.float64, requires_grad=True)
    p = make(a, b)

    def gradient(y: Tensor) -> Tensor:
        parts = torch.autograd.grad(y.sin().sum(), (a, b), retain_graph=True)
        return torch.cat([part.flatten() for part in parts])

    torch.manual_seed(7)
    found = {"float32": make(a.float(), b.float()).sample((3,)), "sample": p.sample((2,))}
    x = found["sample"]
    found |= {"log_prob": p.log_prob(x), "log_prob gradient": gradient(p.log_prob(x))}
    if p.has_rsample:
        found["rsample gradient"] = gradient(p.rsample((2,)))
    optional: dict[str, Callable[[], Tensor]] = {
        "entropy": p.entropy,
        "kl": lambda: d.kl_divergence(p, make(a + 0.5, b * 1.5)),
    }
    if not isinstance(p, d.Categorical):
        optional |= {"mean": lambda: p.mean, "variance": lambda: p.variance}
    if not isinstance(p, d.Gamma):
        optional |= {"cdf": lambda: p.cdf(x[0]), "icdf": lambda: p.icdf(b / 2.5)}
    for name, compute in optional.items():
        with suppress(NotImplementedError):
            found[name] = compute()
    return {name: listed(value) for name, value in found.items()}


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}:{json.dumps(record(make), separators=(',', ':'))}" for name, make in KINDS.items())
    Path(__file__).with_name("distributions.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
