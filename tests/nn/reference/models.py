"""Writes models.json: PyTorch's losses in three short training runs, its initialisers' numbers, and a printout."""

import json
from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import nn


def cnn() -> nn.Module:
    return nn.Sequential(
        *[nn.Conv2d(1, 6, 3, padding=1, bias=False), nn.BatchNorm2d(6), nn.ReLU(), nn.MaxPool2d(2)],
        *[nn.Conv2d(6, 10, 3, padding=1, bias=False), nn.BatchNorm2d(10), nn.ReLU(), nn.AvgPool2d(2)],
        *[nn.Flatten(), nn.Linear(90, 5)],
    )


class Tagger(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(11, 8)
        self.lstm = nn.LSTM(8, 20, num_layers=2, batch_first=True)
        self.head = nn.Linear(20, 11)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.head(self.lstm(self.embed(x))[0]).flatten(0, 1)


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.position = nn.Parameter(torch.randn(9, 24) * 0.1)
        self.embed = nn.Embedding(11, 24)
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(24, 3, 40, 0.0, "gelu", batch_first=True, norm_first=True) for _ in range(2)
        )
        self.norm = nn.LayerNorm(24)
        self.head = nn.Linear(24, 11, bias=False)
        self.head.weight = self.embed.weight

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.embed(x) + self.position
        for block in self.blocks:
            x = block(x, nn.Transformer.generate_square_subsequent_mask(9), is_causal=True)
        return self.head(self.norm(x)).flatten(0, 1)


def images() -> tuple[torch.Tensor, torch.Tensor]:
    labels = torch.randint(5, (8,))
    return torch.randn(8, 1, 12, 12) + labels.view(8, 1, 1, 1) * 0.5, labels


def tokens() -> tuple[torch.Tensor, torch.Tensor]:
    x = torch.randint(11, (6, 9))
    return x, x.roll(1, 1).flatten()


def losses(make: Callable[[], nn.Module], batch: Callable[[], tuple[torch.Tensor, torch.Tensor]]) -> list[float]:
    """Twenty steps of training, and then one batch in evaluation mode."""
    torch.manual_seed(7)
    model = make()
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-3)
    seen = []
    for step in range(21):
        model.train(step < 20)
        x, y = batch()
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        seen.append(round(loss.item(), 7))
    return seen


def initialised() -> list[list[float]]:
    init = nn.init
    torch.manual_seed(5)
    tensors = [
        init.uniform_(torch.empty(3, 2, 3), -1, 3),
        init.normal_(torch.empty(3, 2, 3), 1, 0.5),
        init.trunc_normal_(torch.empty(3, 2, 3), 0.5, 1, -0.5, 1),
        init.trunc_normal_(torch.empty(3, 2, 3), 0, 1, 1, 3),
        init.xavier_uniform_(torch.empty(3, 2, 3), init.calculate_gain("tanh")),
        init.xavier_normal_(torch.empty(3, 2, 3)),
        init.kaiming_uniform_(torch.empty(3, 2, 3), 0.2),
        init.kaiming_normal_(torch.empty(3, 2, 3), mode="fan_out", nonlinearity="relu"),
        init.orthogonal_(torch.empty(3, 2, 3), 2),
        init.orthogonal_(torch.empty(5, 2)),
        init.orthogonal_(torch.empty(3, 3)),
    ]
    return [[round(value, 7) for value in t.flatten().tolist()] for t in tensors]


def printout() -> list[str]:
    model = nn.ModuleDict(
        {
            "conv": nn.Sequential(
                nn.Conv1d(2, 4, 3, padding="same", padding_mode="reflect"),
                nn.Conv2d(2, 4, (3, 1), 2, 1, 2, 2, False),
                nn.ConvTranspose2d(2, 4, 3, 2, 1, 1),
                *[nn.MaxPool2d(2), nn.AvgPool2d((2, 3), 1), nn.AdaptiveAvgPool2d(1), nn.Flatten()],
            ),
            "norm": nn.Sequential(nn.BatchNorm2d(3), nn.LayerNorm((2, 3)), nn.RMSNorm(3), nn.GroupNorm(2, 4)),
            "plain": nn.Sequential(nn.ReLU(), nn.GELU(), nn.LeakyReLU(), nn.ELU(), nn.Softplus(), nn.Softmax(1)),
            "list": nn.ModuleList([nn.Linear(30, 20), nn.Linear(30, 20), nn.Embedding(5, 2, 0)]),
            "lstm": nn.LSTM(2, 3, 2, batch_first=True, dropout=0.5),
            "loss": nn.MSELoss(),
        }
    )
    return [*str(model).split("\n"), f"Parameters: {sum(p.numel() for p in model.parameters()):,}"]


def main() -> None:
    parts = {
        "cnn": losses(cnn, images),
        "lstm": losses(Tagger, tokens),
        "transformer": losses(Transformer, tokens),
        "transformer keys": list(Transformer().state_dict()),
        "init": initialised(),
        "printout": printout(),
    }
    lines = [f"{json.dumps(name)}: {json.dumps(part)}" for name, part in parts.items()]
    Path(__file__).with_name("models.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
