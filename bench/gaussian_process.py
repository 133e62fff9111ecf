"""PyTorch's side of the workload in gaussian_process.cpp."""

import torch
from protocol import Workload
from serve import serve
from torch import Tensor, linalg


def load(method: str, sizes: list[int]) -> Workload:
    points, bits = sizes
    dtype = torch.float64 if bits == 64 else torch.float32
    x = torch.rand(points, 3, dtype=dtype)
    y = torch.sin(3 * x.sum(1, True))
    logarithms = torch.full([5], -1, dtype=dtype, requires_grad=True)

    def step() -> Tensor:
        scales = logarithms.exp()
        z = x / scales[:3]
        k = scales[3] * torch.exp(-0.5 * torch.cdist(z, z).square()) + scales[4] * torch.eye(points, dtype=dtype)
        if method == "cholesky":
            lower = linalg.cholesky(k)
            loss = linalg.solve_triangular(lower, y, upper=False).square().sum() / 2 + lower.diagonal().log().sum()
        else:
            loss = ((y * linalg.solve(k, y)).sum() + linalg.slogdet(k).logabsdet) / 2
        return torch.autograd.grad(loss, logarithms)[0]

    return Workload(step, lambda gradient: gradient.norm())


if __name__ == "__main__":
    serve(load)
