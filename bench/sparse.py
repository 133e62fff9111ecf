"""PyTorch's side of the table of sparse gradients."""

import itertools

import torch
from protocol import Workload
from serve import serve


def load(name: str, sizes: list[int]) -> Workload:
    table = torch.nn.Embedding(sizes[0], 64, sparse=True)
    optimizer = getattr(torch.optim, name)(table.parameters(), lr=0.01)
    batches = itertools.cycle(torch.randint(sizes[0], (256, 2000)).unbind())

    def step() -> torch.Tensor:
        optimizer.zero_grad()
        loss = table(next(batches)).square().mean()
        loss.backward()
        optimizer.step()
        return loss

    return Workload(step)


if __name__ == "__main__":
    torch.sparse.check_sparse_tensor_invariants.disable()
    serve(load)
