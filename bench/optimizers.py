"""PyTorch's side of the optimizers' table, in whichever of its forms is fastest here: fused, foreach or a loop."""

import inspect
import timeit

import torch
from protocol import Workload
from serve import serve


def make(name: str, count: int, size: int, form: dict[str, bool]) -> Workload:
    torch.manual_seed(0)
    parameters = [torch.zeros(size, requires_grad=True) for _ in range(count)]
    for parameter in parameters:
        parameter.grad = torch.rand(size)
    options = {"momentum": 0.9} if name.endswith("+momentum") else {}
    optimizer = getattr(torch.optim, name.split("+")[0])(parameters, **options, **form)
    return Workload(optimizer.step, lambda _: (parameters[-1] * parameters[-1].grad).mean())


def load(name: str, sizes: list[int]) -> Workload:
    count, size = sizes
    forms = [{"foreach": True}, {"foreach": False}]
    if "fused" in inspect.signature(getattr(torch.optim, name.split("+")[0])).parameters:
        forms.append({"fused": True})

    def seconds(form: dict[str, bool]) -> float:
        return min(timeit.repeat(make(name, count, size, form).step, number=1, repeat=3))

    return make(name, count, size, min(forms, key=seconds))


if __name__ == "__main__":
    serve(load)
