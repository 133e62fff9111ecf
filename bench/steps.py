"""PyTorch's side of the workloads in steps.cpp."""

from itertools import pairwise

import torch
from protocol import Workload
from serve import serve
from torch import Tensor, nn

VOCABULARY, LENGTH, WIDTH, HEADS = 256, 64, 128, 4


def make_mlp(widths: list[int]) -> nn.Module:
    layers = [layer for sizes in pairwise(widths) for layer in (nn.Linear(*sizes), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def make_cnn() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(32 * 7 * 7, 10)),
    )


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(WIDTH)
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.proj = nn.Linear(WIDTH, WIDTH)
        self.norm2 = nn.LayerNorm(WIDTH)
        self.up = nn.Linear(WIDTH, 4 * WIDTH)
        self.down = nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(self.norm1(x)).view(-1, LENGTH, 3, HEADS, WIDTH // HEADS).permute(2, 0, 3, 1, 4).unbind(0)
        mixed = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        y = x + self.proj(mixed.transpose(1, 2).reshape(-1, LENGTH, WIDTH))
        return y + self.down(nn.functional.gelu(self.up(self.norm2(y))))


class Gpt(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens = nn.Embedding(VOCABULARY, WIDTH)
        self.positions = nn.Embedding(LENGTH, WIDTH)
        self.blocks = nn.Sequential(*(Block() for _ in range(4)))
        self.norm = nn.LayerNorm(WIDTH)
        self.head = nn.Linear(WIDTH, VOCABULARY)

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.blocks(self.tokens(x) + self.positions(torch.arange(LENGTH)))
        return self.head(self.norm(hidden)).view(-1, VOCABULARY)


class Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(64, 128, batch_first=True)
        self.head = nn.Linear(128, 10)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.lstm(x)[0].select(1, -1))


def fixture() -> Workload:
    model = nn.Linear(3, 2, bias=False)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)

    def step() -> Tensor:
        optimizer.zero_grad()
        x = torch.rand(3)
        y = torch.stack([x[0] + x[1], -x[2]])
        loss = (y - model(x)).pow(2).sum()
        loss.backward()
        optimizer.step()
        return loss

    return Workload(step)


def classify(inputs: Tensor, labels: Tensor, model: nn.Module) -> Workload:
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)

    def step() -> Tensor:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(inputs), labels)
        loss.backward()
        optimizer.step()
        return loss

    return Workload(step)


def infer(inputs: Tensor, model: nn.Module) -> Workload:
    def step() -> Tensor:
        with torch.inference_mode():
            return model(inputs)

    return Workload(step, lambda output: output.abs().sum())


def update(count: int, size: int) -> Workload:
    parameters = [torch.zeros(size, requires_grad=True) for _ in range(count)]
    for parameter in parameters:
        parameter.grad = torch.rand(size)
    optimizer = torch.optim.AdamW(parameters, fused=True)
    return Workload(optimizer.step, lambda _: (parameters[-1] * parameters[-1].grad).mean())


def load(kind: str, sizes: list[int]) -> Workload:
    match kind, sizes:
        case "fixture", []:
            return fixture()
        case "infer", [batch, *widths]:
            return infer(torch.randn(batch, widths[0]), make_mlp(widths))
        case "adamw", [count, size]:
            return update(count, size)
        case "mlp", [batch, *widths]:
            return classify(torch.randn(batch, widths[0]), torch.randint(widths[-1], (batch,)), make_mlp(widths))
        case "cnn", [batch]:
            return classify(torch.randn(batch, 1, 28, 28), torch.randint(10, (batch,)), make_cnn())
        case "gpt", [batch]:
            tokens = torch.randint(VOCABULARY, (batch, LENGTH))
            return classify(tokens, torch.randint(VOCABULARY, (batch * LENGTH,)), Gpt())
        case "lstm", [batch]:
            return classify(torch.randn(batch, 32, 64), torch.randint(10, (batch,)), Recurrent())
    raise ValueError(f"unknown workload: {kind} {sizes}")


if __name__ == "__main__":
    serve(load)
