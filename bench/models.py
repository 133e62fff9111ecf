"""PyTorch's side of table_models.py. Each model draws its tensors in the order of its twin in models/.

Loading a model also writes its weights and inputs for models_jax.py, if XGRAD_BENCH_FOLDER names a folder for them.
"""

import math
import os
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from harness import CHECKED_STEPS
from protocol import Workload
from serve import serve
from torch import Tensor, nn
from torch.distributions import Normal


def conv_norm(inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.first = conv_norm(inputs, outputs, 3, stride)
        self.second = conv_norm(outputs, outputs, 3)
        self.shortcut = nn.Identity() if stride == 1 else conv_norm(inputs, outputs, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return (self.second(self.first(x).relu()) + self.shortcut(x)).relu()


class ResNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.images = torch.randn(32, 3, 32, 32)
        self.labels = torch.randint(10, (32,))
        self.stem = conv_norm(3, 16, 3)
        sizes = (16, 16, 1), (16, 32, 2), (32, 64, 2), (64, 128, 2)
        self.blocks = nn.Sequential(*(ResidualBlock(*size) for size in sizes))
        self.head = nn.Linear(128, 10)

    def forward(self) -> Tensor:
        return F.cross_entropy(self.head(self.blocks(self.stem(self.images).relu()).mean((2, 3))), self.labels)


class InvertedBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.expand = conv_norm(inputs, 4 * inputs, 1)
        self.depthwise = conv_norm(4 * inputs, 4 * inputs, 3, stride, 4 * inputs)
        self.project = conv_norm(4 * inputs, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        # relu6 is clamp(0, 6) with a faster backward.
        y = self.project(F.relu6(self.depthwise(F.relu6(self.expand(x)))))
        return x + y if y.shape == x.shape else y


class MobileNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.images = torch.randn(32, 3, 32, 32)
        self.labels = torch.randint(10, (32,))
        self.stem = conv_norm(3, 24, 3, 2)
        sizes = (24, 24, 1), (24, 24, 1), (24, 48, 2), (48, 48, 1)
        self.blocks = nn.Sequential(*(InvertedBlock(*size) for size in sizes))
        self.head = nn.Linear(48, 10)

    def forward(self) -> Tensor:
        return F.cross_entropy(self.head(self.blocks(F.relu6(self.stem(self.images))).mean((2, 3))), self.labels)


class RmsNorm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        return x * (x.pow(2).mean(-1, True) + 1e-5).rsqrt() * self.weight


class LlamaBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        angles = torch.arange(128).unsqueeze(1) * 10000.0 ** (torch.arange(0, 32, 2) / -32)
        self.cos, self.sin = angles.cos(), angles.sin()
        self.norm1 = RmsNorm(192)
        self.query = nn.Linear(192, 6 * 32, bias=False)
        self.key = nn.Linear(192, 2 * 32, bias=False)
        self.value = nn.Linear(192, 2 * 32, bias=False)
        self.out = nn.Linear(192, 192, bias=False)
        self.norm2 = RmsNorm(192)
        self.gate = nn.Linear(192, 512, bias=False)
        self.up = nn.Linear(192, 512, bias=False)
        self.down = nn.Linear(512, 192, bias=False)

    def rotate(self, x: Tensor) -> Tensor:
        a, b = x.chunk(2, -1)
        return torch.cat([a * self.cos - b * self.sin, a * self.sin + b * self.cos], -1)

    def forward(self, x: Tensor) -> Tensor:
        h = self.norm1(x)
        q, k, v = (layer(h).unflatten(2, (-1, 32)).transpose(1, 2) for layer in (self.query, self.key, self.value))
        mixed = F.scaled_dot_product_attention(self.rotate(q), self.rotate(k), v, is_causal=True, enable_gqa=True)
        y = x + self.out(mixed.transpose(1, 2).flatten(2))
        g = self.norm2(y)
        return y + self.down(F.silu(self.gate(g)) * self.up(g))


class Llama(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens = torch.randint(2048, (8, 128))
        self.labels = torch.randint(2048, (8 * 128,))
        self.embedding = nn.Embedding(2048, 192)
        self.blocks = nn.Sequential(LlamaBlock(), LlamaBlock())
        self.norm = RmsNorm(192)
        self.head = nn.Linear(192, 2048, bias=False)

    def forward(self) -> Tensor:
        logits = self.head(self.norm(self.blocks(self.embedding(self.tokens))))
        return F.cross_entropy(logits.flatten(0, 1), self.labels)


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.inputs = torch.randn(2, 1024, 128)
        self.targets = torch.randn(2, 1024, 128)
        self.layer = nn.TransformerEncoderLayer(128, 4, 256, dropout=0.0, batch_first=True)

    def forward(self) -> Tensor:
        return F.mse_loss(self.layer(self.inputs), self.targets)


class Gru(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.inputs = torch.randn(16, 100, 32)
        self.labels = torch.randint(10, (16,))
        self.gru = nn.GRU(32, 96, 2, batch_first=True)
        self.head = nn.Linear(96, 10)

    def forward(self) -> Tensor:
        return F.cross_entropy(self.head(self.gru(self.inputs)[0].select(1, -1)), self.labels)


class Vae(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.images = torch.rand(128, 784)
        self.encoder = nn.Linear(784, 400)
        self.to_mean = nn.Linear(400, 20)
        self.to_log_variance = nn.Linear(400, 20)
        self.decoder = nn.Sequential(nn.Linear(20, 400), nn.ReLU(), nn.Linear(400, 784))
        with torch.random.fork_rng():  # what the first steps will draw, for JAX
            self.noise = torch.stack([torch.randn(128, 20) for _ in range(CHECKED_STEPS)])

    def forward(self) -> Tensor:
        hidden = self.encoder(self.images).relu()
        mean, log_variance = self.to_mean(hidden), self.to_log_variance(hidden)
        code = mean + (0.5 * log_variance).exp() * torch.randn_like(mean)
        error = F.binary_cross_entropy_with_logits(self.decoder(code), self.images, reduction="sum")
        divergence = -0.5 * (1 + log_variance - mean.pow(2) - log_variance.exp()).sum()
        return (error + divergence) / 128


def tanh_mlp(*widths: int) -> nn.Module:
    layers = [layer for sizes in pairwise(widths) for layer in (nn.Linear(*sizes), nn.Tanh())]
    return nn.Sequential(*layers[:-1])


class Ppo(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.observations = torch.randn(64, 17)
        self.actions = torch.randn(64, 6)
        self.advantages = torch.randn(64)
        self.returns = torch.randn(64)
        self.old_log_prob = Normal(0.0, 1.0).log_prob(self.actions).sum(-1)
        self.actor = tanh_mlp(17, 64, 64, 6)
        self.critic = tanh_mlp(17, 64, 64, 1)
        self.log_std = nn.Parameter(torch.zeros(6))

    def forward(self) -> Tensor:
        policy = Normal(self.actor(self.observations), self.log_std.exp(), validate_args=False)
        ratio = (policy.log_prob(self.actions).sum(-1) - self.old_log_prob).exp()
        gain = torch.minimum(ratio * self.advantages, ratio.clamp(0.8, 1.2) * self.advantages).mean()
        value_error = F.mse_loss(self.critic(self.observations).squeeze(-1), self.returns)
        return 0.5 * value_error - gain - 0.01 * policy.entropy().sum(-1).mean()


class Pinn(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.places = torch.rand(2048, 1) * 2 - 1
        self.times = torch.rand(2048, 1)
        self.start = torch.cat([torch.rand(128, 1) * 2 - 1, torch.zeros(128, 1)], 1)
        self.start_values = -(math.pi * self.start[:, :1]).sin()
        self.net = tanh_mlp(2, 32, 32, 32, 32, 1)

    def forward(self) -> Tensor:
        x, t = self.places.detach().requires_grad_(), self.times.detach().requires_grad_()
        u = self.net(torch.cat([x, t], 1))
        u_x, u_t = torch.autograd.grad(u.sum(), (x, t), create_graph=True)
        (u_xx,) = torch.autograd.grad(u_x.sum(), x, create_graph=True)
        residual = u_t + u * u_x - 0.01 / math.pi * u_xx
        return residual.pow(2).mean() + F.mse_loss(self.net(self.start), self.start_values)


class Gnn(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.nodes = torch.randn(5000, 32)
        self.senders = torch.randint(5000, (50000,))
        self.receivers = torch.randint(5000, (50000,))
        self.labels = torch.randint(10, (5000,))
        self.encoder = nn.Linear(32, 32)
        self.message = nn.Sequential(nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 32))
        self.head = nn.Linear(32, 10)

    def forward(self) -> Tensor:
        h = self.encoder(self.nodes)
        messages = self.message(torch.cat([h.index_select(0, self.senders), h.index_select(0, self.receivers)], 1))
        return F.cross_entropy(self.head(h.index_add(0, self.receivers, messages).relu()), self.labels)


class Simulator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.start = torch.rand(4096) * 2 - 1
        self.targets = torch.rand(4096) * 2 - 1
        self.stiffness = nn.Parameter(torch.rand(4096) + 9)
        self.damping = nn.Parameter(torch.rand(4096))

    def forward(self) -> Tensor:
        angle, speed = self.start, torch.zeros_like(self.start)
        for _ in range(100):
            speed = speed - 0.01 * (self.stiffness * angle.sin() + self.damping * speed)
            angle = angle + 0.01 * speed
        return F.mse_loss(angle, self.targets)


class Pairs(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.points = nn.Parameter(torch.rand(300, 3) * 7)
        self.diagonal = torch.eye(300) * 100

    def forward(self) -> Tensor:
        offsets = self.points.unsqueeze(0) - self.points.unsqueeze(1)
        distances = (offsets.pow(2).sum(-1) + self.diagonal).sqrt()
        energies = (1 - (-1.5 * (distances - 1)).exp()).pow(2) - 1
        return torch.where(distances < 2.5, energies, 0.0).sum() / 600


class Ode(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.start = torch.rand(2) + 1
        self.rates = nn.Parameter(torch.rand(4) + 0.5)

    def forward(self) -> Tensor:
        k, h = self.rates.unbind(), 0.01

        def slope(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
            return k[0] * x - k[1] * x * y, k[2] * x * y - k[3] * y

        x, y = self.start
        for _ in range(1000):
            x1, y1 = slope(x, y)
            x2, y2 = slope(x + h / 2 * x1, y + h / 2 * y1)
            x3, y3 = slope(x + h / 2 * x2, y + h / 2 * y2)
            x4, y4 = slope(x + h * x3, y + h * y3)
            x, y = x + h / 6 * (x1 + 2 * x2 + 2 * x3 + x4), y + h / 6 * (y1 + 2 * y2 + 2 * y3 + y4)
        return (x - 3).square() + (y - 3).square()


class WaveNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.signal = torch.randn(8, 32, 512)
        self.labels = torch.randint(16, (8, 512))
        self.layers = nn.ModuleList()
        for dilation in (1, 2, 4, 8):
            self.layers.extend([nn.Conv1d(32, 64, 2, dilation=dilation), nn.Conv1d(32, 32, 1)])
        self.layers.append(nn.Conv1d(32, 16, 1))

    def forward(self) -> Tensor:
        x = self.signal
        for i in range(4):
            value, gate = self.layers[2 * i](F.pad(x, (1 << i, 0))).chunk(2, 1)
            x = x + self.layers[2 * i + 1](value.tanh() * gate.sigmoid())
        return F.cross_entropy(self.layers[8](x.relu()), self.labels)


class MixerBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(96)
        self.across = nn.Sequential(nn.Linear(49, 64), nn.GELU(), nn.Linear(64, 49))
        self.norm2 = nn.LayerNorm(96)
        self.within = nn.Sequential(nn.Linear(96, 192), nn.GELU(), nn.Linear(192, 96))

    def forward(self, x: Tensor) -> Tensor:
        y = x + self.across(self.norm1(x).transpose(1, 2)).transpose(1, 2)
        return y + self.within(self.norm2(y))


class Mixer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.patches = torch.randn(32, 49, 16)
        self.labels = torch.randint(10, (32,))
        self.embed = nn.Linear(16, 96)
        self.blocks = nn.Sequential(MixerBlock(), MixerBlock())
        self.head = nn.Linear(96, 10)

    def forward(self) -> Tensor:
        return F.cross_entropy(self.head(self.blocks(self.embed(self.patches)).mean(1)), self.labels)


class Flow(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.points = torch.randn(1024, 6)
        self.couplings = nn.ModuleList(nn.Sequential(nn.Linear(3, 48), nn.SiLU(), nn.Linear(48, 6)) for _ in range(6))

    def forward(self) -> Tensor:
        x, log_volume = self.points, torch.zeros(1024)
        for coupling in self.couplings:
            kept, moved = x.chunk(2, 1)
            raw_scale, shift = coupling(kept).chunk(2, 1)
            log_scale = raw_scale.tanh()
            x = torch.cat([moved * log_scale.exp() + shift, kept], 1)
            log_volume = log_volume + log_scale.sum(1)
        return (0.5 * x.square().sum(1) - log_volume).mean()


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.images = torch.randn(8, 3, 48, 48)
        self.labels = torch.randint(4, (8, 48, 48))
        self.levels = nn.ModuleList(
            nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.GroupNorm(4, outputs), nn.SiLU())
            for inputs, outputs in ((3, 16), (16, 32), (32, 64), (96, 32), (48, 16))
        )
        self.levels.append(nn.Conv2d(16, 4, 1))

    def forward(self) -> Tensor:
        def joined(coarse: Tensor, fine: Tensor) -> Tensor:
            return torch.cat([F.interpolate(coarse, scale_factor=2), fine], 1)

        top = self.levels[0](self.images)
        middle = self.levels[1](F.avg_pool2d(top, 2))
        bottom = self.levels[2](F.avg_pool2d(middle, 2))
        x = self.levels[4](joined(self.levels[3](joined(bottom, middle)), top))
        return F.cross_entropy(self.levels[5](x), self.labels)


TUNED = ResNet, MobileNet, Llama, Encoder, Gru, Vae, Ppo, Pinn, Gnn, Simulator, Pairs, Ode
MODELS = {model.__name__.lower(): model for model in (*TUNED, WaveNet, Mixer, Flow, UNet)}


def hand_over(model: nn.Module, stem: Path) -> None:
    """Writes the parameters to STEM.weights.npz, and the model's other tensors to STEM.inputs.npz."""
    np.savez(f"{stem}.weights.npz", **{name: x.detach().numpy() for name, x in model.named_parameters()})
    np.savez(f"{stem}.inputs.npz", **{name: x.numpy() for name, x in vars(model).items() if isinstance(x, Tensor)})


def load(name: str, _: list[int]) -> Workload:
    model = MODELS[name]()
    if folder := os.environ.get("XGRAD_BENCH_FOLDER"):
        hand_over(model, Path(folder) / name)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)

    def step() -> Tensor:
        optimizer.zero_grad()
        loss = model()
        loss.backward()
        optimizer.step()
        return loss

    return Workload(step)


if __name__ == "__main__":
    serve(load)
