"""PyTorch's side of those jobs in costs.cpp that are compared with it."""

import torch
from protocol import Workload
from serve import serve
from torch import Tensor, nn


def magnitude(result: Tensor) -> Tensor:
    return result.flatten()[:1000].double().abs().mean()


def linear_on_one_row(dtype: torch.dtype) -> Workload:
    x = torch.rand(1, 896).to(dtype)
    layer = nn.Linear(896, 32000).to(dtype)

    def step() -> Tensor:
        with torch.inference_mode():
            return layer(x)

    return Workload(step, magnitude)


def convolution(batch: int, channels: int, side: int, kernel: int, groups: int) -> Workload:
    x = torch.randn(batch, channels, side, side, requires_grad=True)
    weight = torch.randn(channels, channels // groups, kernel, kernel, requires_grad=True)
    gradient = torch.randn(x.shape)

    def step() -> Tensor:
        y = nn.functional.conv2d(x, weight, padding=kernel // 2, groups=groups)
        return torch.autograd.grad(y, (x, weight), gradient)[0]

    return Workload(step, magnitude)


def load(kind: str, sizes: list[int]) -> Workload:
    if kind == "conv":
        return convolution(*sizes)
    return linear_on_one_row({"linear-bfloat16": torch.bfloat16, "linear-float32": torch.float32}[kind])


if __name__ == "__main__":
    serve(load)
