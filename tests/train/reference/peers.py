"""PyTorch's side of the tests of train/.

peers.py orders > orders.json    the batches and splits that PyTorch draws from a seed
peers.py start FOLDER            trains 5 steps under each optimizer, and saves
peers.py finish FOLDER           goes on for 5 from xgrad's checkpoints, and compares with 15 steps of its own
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path

import torch
from torch import nn
from torch.utils.data import DataLoader, random_split

OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "SGD": lambda groups: torch.optim.SGD(groups, lr=0.05, momentum=0.9, nesterov=True),
    "Adam": lambda groups: torch.optim.Adam(groups, lr=0.01, betas=(0.8, 0.99), amsgrad=True),
    "AdamW": lambda groups: torch.optim.AdamW(groups, lr=0.01, weight_decay=0.1),
}


def orders() -> None:
    result: dict[str, object] = {}
    for name, options in {
        "in_order": {},
        "shuffled": {"shuffle": True},
        "drop_last": {"shuffle": True, "drop_last": True},
        "own_generator": {"shuffle": True, "generator": torch.Generator().manual_seed(5)},
    }.items():
        torch.manual_seed(3)
        loader = DataLoader(range(10), batch_size=4, **options)
        batches = [batch.tolist() for _ in range(2) for batch in loader]
        result[name] = {"batches": batches, "next_draw": torch.rand(1).item()}
    torch.manual_seed(3)
    result["fractions"] = [part.indices for part in random_split(range(11), [0.5, 0.25, 0.25])]
    result["counts"] = [part.indices for part in random_split(range(11), [8, 3])]
    print(json.dumps(result))


class Run:
    def __init__(self, optimizer: str) -> None:
        torch.manual_seed(0)
        self.model = nn.Sequential(nn.Linear(4, 8, bias=False), nn.BatchNorm1d(8), nn.Tanh(), nn.Linear(8, 3))
        parameters = list(self.model.parameters())
        self.optimizer = OPTIMIZERS[optimizer]([{"params": parameters[:3]}, {"params": parameters[3:], "lr": 0.02}])
        self.x, self.y = torch.randn(15, 16, 4), torch.randint(3, (15, 16))

    def train(self, first: int, end: int) -> None:
        for step in range(first, end):
            self.optimizer.zero_grad()
            nn.functional.cross_entropy(self.model(self.x[step]), self.y[step]).backward()
            self.optimizer.step()


def start(folder: Path) -> None:
    for name in OPTIMIZERS:
        run = Run(name)
        run.train(0, 5)
        state = {"model": run.model.state_dict(), "optimizer": run.optimizer.state_dict(), "step": 5}
        torch.save(state | {"x": run.x, "y": run.y}, folder / f"{name}.pt")


def finish(folder: Path) -> None:
    for name in OPTIMIZERS:
        checkpoint = torch.load(folder / f"{name}.pt", weights_only=True)
        assert checkpoint["step"] == 10
        resumed, unbroken = Run(name), Run(name)
        resumed.model.load_state_dict(checkpoint["model"])
        resumed.optimizer.load_state_dict(checkpoint["optimizer"])
        torch.set_rng_state(checkpoint["xgrad_rng_state"])
        resumed.train(10, 15)
        unbroken.train(0, 15)
        actual, expected = resumed.model.state_dict(), unbroken.model.state_dict()
        print(f"{name}: {max((actual[key] - expected[key]).abs().max() for key in expected):.1e} from 15 steps")
        torch.testing.assert_close(actual, expected, rtol=0, atol=1e-5)


if __name__ == "__main__":
    if sys.argv[1] == "orders":
        orders()
    else:
        {"start": start, "finish": finish}[sys.argv[1]](Path(sys.argv[2]))
