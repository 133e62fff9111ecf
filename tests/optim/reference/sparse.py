"""Writes sparse.json: a sparse Embedding, trained by PyTorch. sparse.cpp has the same problem."""

import torch
from problem import Case, rounded, start, write

RUNS: list[tuple[str, Case]] = [
    ("SparseAdam", {"lr": 0.1}),
    ("SGD", {"lr": 0.1}),
    ("SGD", {"lr": 0.1, "momentum": 0.9, "nesterov": True}),
    ("Adagrad", {"lr": 0.1, "lr_decay": 0.1, "initial_accumulator_value": 0.5}),
]


def run(name: str, options: Case) -> Case:
    weight = torch.tensor(start([[11, 2]])).view(11, 2)
    table = torch.nn.Embedding.from_pretrained(weight, freeze=False, padding_idx=4, sparse=True)
    optimizer = getattr(torch.optim, name)(table.parameters(), **options)
    for t in range(12):
        optimizer.zero_grad()
        # Rows repeat, row 10 is never used, and row 9 - t % 3 is looked up but may get a gradient of 0.
        indices = torch.tensor([t % 10, t * t % 10, 3 * t % 10])
        (table(indices).sin().sum() + 0 * table(torch.tensor([9 - t % 3])).sum()).backward()
        optimizer.step()
    return {"optimizer": name, "options": options, "weight": rounded(table.weight.detach().flatten().numpy())}


if __name__ == "__main__":
    write("sparse.json", f"PyTorch {torch.__version__}", [run(*each) for each in RUNS])
