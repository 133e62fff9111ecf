"""PyTorch's half of from_pytorch.cpp: `start` makes a checkpoint and its data, and `finish` trains on from one."""

import argparse

import numpy as np
import torch
from torch import nn


class Net(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.hidden = nn.Linear(4, 32)
        self.norm = nn.LayerNorm(32)
        self.out = nn.Linear(32, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.out(torch.tanh(self.norm(self.hidden(x))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["start", "finish"])
    parser.add_argument("checkpoint")
    parser.add_argument("data")
    arguments = parser.parse_args()

    torch.manual_seed(0)
    model = Net()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)
    step = 0
    if arguments.action == "start":
        inputs = torch.randn(256, 4)
        np.savez(arguments.data, x=inputs, y=inputs[:, :1].sin() + inputs[:, 1:2] * inputs[:, 2:3])
    else:
        checkpoint = torch.load(arguments.checkpoint, weights_only=True)
        model.load_state_dict(checkpoint["model"])
        optimizer.load_state_dict(checkpoint["optimizer"])
        step = checkpoint["step"]

    x, y = (torch.from_numpy(np.load(arguments.data)[name]) for name in "xy")
    print(f"step {step}: loss {nn.functional.mse_loss(model(x), y):.6f}")
    for _ in range(20):
        optimizer.zero_grad()
        nn.functional.mse_loss(model(x), y).backward()
        optimizer.step()
        step += 1
    print(f"step {step}: loss {nn.functional.mse_loss(model(x), y):.6f}")
    if arguments.action == "start":
        torch.save(
            {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "step": step}, arguments.checkpoint
        )


if __name__ == "__main__":
    main()
