"""PyTorch's side of table_lora.py: examples/llama.hpp and peft's adapter, written out in plain PyTorch."""

import json
import math
import os
from pathlib import Path

import safetensors.torch
import torch
from protocol import Workload
from serve import serve
from torch import Tensor, nn
from torch.nn import functional

FOLDER = Path(os.environ.get("XGRAD_BENCH_FOLDER", "."))
CONFIG = json.loads((FOLDER / "config.json").read_text())
WIDTH, HEADS = CONFIG["hidden_size"], CONFIG["num_attention_heads"]
HEAD_DIM = WIDTH // HEADS
PROJECTIONS = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]

# The keys and values of one layer.
Cache = tuple[Tensor, Tensor]


class Model:
    def __init__(self) -> None:
        self.weights: dict[str, Tensor] = {}
        for path in sorted(FOLDER.glob("*.safetensors")):
            self.weights |= safetensors.torch.load_file(path)
        self.adapters: dict[str, tuple[Tensor, Tensor]] = {}
        self.layers = [f"model.layers.{i}" for i in range(CONFIG["num_hidden_layers"])]
        frequencies = 1 / CONFIG["rope_theta"] ** (torch.arange(0, HEAD_DIM, 2) / HEAD_DIM)
        self.frequencies = torch.cat([frequencies, frequencies])

    def add_lora(self, targets: list[str]) -> list[Tensor]:
        for layer in self.layers:
            for target in targets:
                name = f"{layer}.{'self_attn' if target in PROJECTIONS[:4] else 'mlp'}.{target}"
                outputs, inputs = self.weights[f"{name}.weight"].shape
                a, b = nn.Linear(inputs, 8, bias=False), nn.Linear(8, outputs, bias=False)
                nn.init.kaiming_uniform_(a.weight, a=math.sqrt(5))
                self.adapters[name] = a.weight, nn.init.zeros_(b.weight)
        return [weight for pair in self.adapters.values() for weight in pair]

    def linear(self, name: str, x: Tensor) -> Tensor:
        y = functional.linear(x, self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias"))
        if name not in self.adapters:
            return y
        a, b = self.adapters[name]
        return (y + functional.linear(functional.linear(x.float(), a) * 2, b)).to(y.dtype)

    def norm(self, name: str, x: Tensor) -> Tensor:
        return functional.rms_norm(x, [WIDTH], self.weights[f"{name}.weight"], 1e-6)

    def attention(self, name: str, x: Tensor, cos: Tensor, sin: Tensor, first: int, cache: Cache | None) -> Tensor:
        def rotate(y: Tensor) -> Tensor:
            low, high = y.chunk(2, -1)
            return y * cos + torch.cat([-high, low], -1) * sin

        q, k, v = (self.linear(f"{name}.{p}_proj", x).unflatten(-1, (-1, HEAD_DIM)).transpose(1, 2) for p in "qkv")
        q, k = rotate(q), rotate(k)
        if cache:
            end = first + x.shape[1]
            cache[0][:, :, first:end], cache[1][:, :, first:end] = k, v
            k, v = cache[0][:, :, :end], cache[1][:, :, :end]
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=first == 0, enable_gqa=True)
        return self.linear(f"{name}.o_proj", mixed.transpose(1, 2).flatten(2))

    def features(self, ids: Tensor, first: int = 0, caches: list[Cache] | None = None) -> Tensor:
        x = functional.embedding(ids, self.weights["model.embed_tokens.weight"])
        angles = torch.arange(first, first + ids.shape[1]).float().outer(self.frequencies)
        cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
        for i, layer in enumerate(self.layers):
            normed = self.norm(f"{layer}.input_layernorm", x)
            x = x + self.attention(f"{layer}.self_attn", normed, cos, sin, first, caches[i] if caches else None)
            normed = self.norm(f"{layer}.post_attention_layernorm", x)
            gate = functional.silu(self.linear(f"{layer}.mlp.gate_proj", normed))
            x = x + self.linear(f"{layer}.mlp.down_proj", gate * self.linear(f"{layer}.mlp.up_proj", normed))
        return self.norm("model.norm", x)

    def head(self, x: Tensor) -> Tensor:
        return functional.linear(x, self.weights["model.embed_tokens.weight"])


def training(batch: int, length: int, all_layers: int) -> Workload:
    model = Model()
    ids = torch.randint(CONFIG["vocab_size"], (batch, length + 1))
    adapters = model.add_lora(PROJECTIONS if all_layers else ["q_proj", "v_proj"])
    optimizer = torch.optim.AdamW(adapters, lr=1e-5, fused=True)

    def step() -> Tensor:
        optimizer.zero_grad()
        loss = functional.cross_entropy(
            model.head(model.features(ids[:, :-1])).float().flatten(0, 1), ids[:, 1:].flatten()
        )
        loss.backward()
        optimizer.step()
        return loss

    return Workload(step)


def generation(context: int) -> Workload:
    model = Model()
    ids = torch.randint(CONFIG["vocab_size"], (1, context + 1))
    shape = 1, CONFIG["num_key_value_heads"], context + 1, HEAD_DIM
    caches = [(torch.empty(shape).bfloat16(), torch.empty(shape).bfloat16()) for _ in model.layers]
    model.features(ids[:, :-1], 0, caches)

    @torch.inference_mode()
    def step() -> Tensor:
        logits = model.head(model.features(ids[:, -1:], context, caches)[:, -1])
        return logits[0, logits.argmax(-1).item()]

    return Workload(step)


serve(lambda kind, sizes: training(*sizes) if kind == "train" else generation(*sizes))
