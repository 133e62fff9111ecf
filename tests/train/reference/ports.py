"""Compares the examples that port a model with transformers, peft and torchvision.

ports.py write FOLDER    records tiny models and their results, for tests/train/ports.cpp
ports.py check PROGRAMS  runs the examples in that folder, and loads what they save
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import peft
import safetensors.torch
import torch
import torchvision
import transformers
from torch import Tensor

STEPS, BATCH, CONTEXT, LR, NEW_TOKENS = 20, 2, 16, 1e-3, 20
TOLERANCE = 1e-5
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}


def write_model(kind: str, folder: Path, width: int) -> None:
    """Qwen2 gets tied weights in shards of safetensors, and Llama 3 its own head in shards of torch.save."""
    sizes = {"vocab_size": 2 * width, "hidden_size": width, "intermediate_size": 3 * width // 2, "num_hidden_layers": 2}
    heads = {"num_attention_heads": width // 8, "num_key_value_heads": width // 16}
    if kind == "qwen2":
        config = transformers.Qwen2Config(**sizes, **heads, tie_word_embeddings=True)
    else:
        config = transformers.LlamaConfig(**sizes, **heads, rope_parameters=LLAMA3_ROPE, mlp_bias=True)
    torch.manual_seed(1)
    model = transformers.AutoModelForCausalLM.from_config(config)
    with torch.no_grad():  # so that biases, norms and attention all matter
        for weight in model.parameters():
            weight += torch.randn_like(weight) * width**-0.5
    model.save_pretrained(folder, max_shard_size=30 * width**2)
    (folder / "generation_config.json").unlink()
    if kind == "llama":
        index = folder / "model.safetensors.index.json"
        text = re.sub(r'"model-([\w-]+)\.safetensors"', r'"pytorch_model-\1.bin"', index.read_text())
        (folder / "pytorch_model.bin.index.json").write_text(text)
        index.unlink()
        for shard in list(folder.glob("*.safetensors")):
            torch.save(safetensors.torch.load_file(shard), folder / f"pytorch_{shard.stem}.bin")
            shard.unlink()


def load(folder: Path) -> Any:
    return transformers.AutoModelForCausalLM.from_pretrained(folder)


def fine_tune(folder: Path) -> tuple[Any, dict[str, Tensor]]:
    """What examples/llama_lora.cpp does."""
    model = load(folder)
    torch.manual_seed(2)
    tokens = torch.randint(model.config.vocab_size, (5 * CONTEXT,))
    torch.manual_seed(0)
    model = peft.get_peft_model(model, peft.LoraConfig(r=8, lora_alpha=16, target_modules=["q_proj", "v_proj"]))
    results = {"tokens": tokens, "logits": model(tokens[None, :8]).logits.detach()}
    optimizer = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad], lr=LR)
    losses = []
    for step in range(STEPS):
        ids = tokens.view(-1, CONTEXT)[(torch.arange(BATCH) + step * BATCH) % 5]
        optimizer.zero_grad()
        loss = model(ids, labels=ids).loss
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    generated = model.generate(tokens[None, :8], max_new_tokens=NEW_TOKENS, do_sample=False, eos_token_id=None)
    return model, results | {"losses": torch.stack(losses), "generated": generated[0, 8:].clone()}


def write_unusual_adapter(folder: Path, adapter: Path, ids: Tensor) -> Tensor:
    """One with most of the settings that change what it computes. It gives the logits."""
    config = peft.LoraConfig(
        r=2,
        lora_alpha=3,
        target_modules=r".*(0.*k_proj|down_proj)",
        use_rslora=True,
        bias="all",
        modules_to_save=["lm_head"],
        rank_pattern={"layers.1.mlp.down_proj": 3},
        alpha_pattern={"k_proj": 5},
    )
    torch.manual_seed(3)
    model = peft.get_peft_model(load(folder), config)
    with torch.no_grad():
        for weight in model.parameters():
            weight += 0.1 * torch.randn_like(weight) * weight.requires_grad
    model.peft_config["default"].base_model_name_or_path = None
    model.save_pretrained(adapter, save_embedding_layers=False)
    (adapter / "README.md").unlink()
    settings = json.loads((adapter / "adapter_config.json").read_text()) | {"base_model_name_or_path": None}
    (adapter / "adapter_config.json").write_text(json.dumps(settings, indent=2))
    return model(ids).logits.detach()


def resnet18() -> Any:
    """With weights that a test can draw too, as they are too large to record."""
    model = torchvision.models.resnet18().eval()
    torch.manual_seed(0)
    for weight in model.state_dict().values():
        if weight.dim() > 1:
            torch.nn.init.kaiming_uniform_(weight, a=5**0.5)
        elif weight.dim() == 1:
            weight.uniform_(0.25, 0.75)
    return model


def write(folder: Path) -> None:
    results: dict[str, Tensor] = {}
    for kind in ("qwen2", "llama"):
        write_model(kind, folder / kind, 16)
        results |= {f"{kind}.{name}": value for name, value in fine_tune(folder / kind)[1].items()}
    results["adapter.logits"] = write_unusual_adapter(
        folder / "llama", folder / "adapter", results["llama.tokens"][None, :8]
    )
    results["resnet18.logits"] = resnet18()(torch.randn(1, 3, 64, 64)).detach()
    safetensors.torch.save_file(results, folder / "ports.safetensors")


def run(*command: object) -> tuple[str, Tensor]:
    """What a program prints, and the losses in that."""
    text = subprocess.run([str(word) for word in command], check=True, stdout=subprocess.PIPE, text=True).stdout
    return text, torch.tensor([float(loss) for loss in re.findall(r"loss (\S+)", text)])


def compare(label: str, ours: Tensor, theirs: Tensor) -> None:
    gap = (ours - theirs).abs().max().item()
    print(f"{label}: largest difference {gap:.1e}, in values up to {theirs.abs().max().item():.1f}")
    assert ours.shape == theirs.shape and gap <= TOLERANCE


def check_language_model(program: Path, kind: str, work: Path) -> None:
    folder, logits, adapter = work / kind, work / "logits.pt", work / f"{kind}-adapter"
    write_model(kind, folder, 64)
    tuned, expected = fine_tune(folder)
    np.save(work / "tokens.npy", expected["tokens"])
    command = program, folder, work / "tokens.npy", "--context", CONTEXT, "--logits", logits, "--output", adapter
    text, losses = run(*command, "--lr", LR)
    compare(f"{kind}, logits", torch.load(logits), expected["logits"])
    compare(f"{kind}, {STEPS} losses", losses, expected["losses"])
    assert [int(token) for token in text.split("generated:")[1].split()] == expected["generated"].tolist()

    prompt = expected["tokens"][None, :8]

    def check_saved_adapter(label: str) -> None:
        run(*command, "--adapter", adapter, "--steps", 0)
        compare(label, torch.load(logits), peft.PeftModel.from_pretrained(load(folder), adapter)(prompt).logits)

    check_saved_adapter(f"{kind}, our adapter in peft")
    assert (
        safetensors.torch.load_file(adapter / "adapter_model.safetensors").keys()
        == peft.get_peft_model_state_dict(tuned).keys()
    )
    if kind == "llama":
        unusual = write_unusual_adapter(folder, work / "unusual", prompt)
        run(*command, "--adapter", work / "unusual", "--steps", 1)
        compare(f"{kind}, peft's adapter", torch.load(logits), unusual)
        check_saved_adapter(f"{kind}, that adapter trained and back in peft")


def check_resnet(program: Path, work: Path) -> None:
    torch.manual_seed(0)
    model = torchvision.models.resnet18()
    images, labels = torch.randn(8, 3, 224, 224), torch.arange(8) % 3
    with torch.no_grad():
        for _ in range(10):  # for running statistics
            model(images[:2])
    torch.save(model.state_dict(), work / "resnet18.pth", _use_new_zipfile_serialization=False)
    np.savez(work / "data.npz", images=images, labels=labels)
    files = work / "resnet18.pth", work / "data.npz", work / "tuned.pth"
    losses = run(program, *files, "--logits", work / "logits.pt", "--batch-size", 4, "--epochs", 3, "--lr", 1e-4)[1]
    model.eval().requires_grad_(False)
    compare("resnet18, logits", torch.load(work / "logits.pt"), model(images[:1]))

    torch.manual_seed(0)
    model.fc = torch.nn.Linear(512, 3)
    optimizer = torch.optim.AdamW(model.fc.parameters(), lr=1e-4)
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(images, labels), 4, shuffle=True)
    expected = torch.zeros(3)
    for epoch in range(3):
        for x, y in loader:
            optimizer.zero_grad()
            loss = torch.nn.functional.cross_entropy(model(x), y)
            loss.backward()
            optimizer.step()
            expected[epoch] += loss.detach() / len(loader)
    compare("resnet18, losses", losses, expected)
    ours = torchvision.models.resnet18(num_classes=3).eval()
    ours.load_state_dict(torch.load(work / "tuned.pth"))
    compare("resnet18, our weights in torchvision", ours(images[:2]), model(images[:2]))


def check(programs: Path) -> None:
    with tempfile.TemporaryDirectory() as work:
        for kind in ("qwen2", "llama"):
            check_language_model(programs / "llama_lora", kind, Path(work))
        check_resnet(programs / "resnet_transfer", Path(work))


if __name__ == "__main__":
    transformers.logging.disable_progress_bar()
    {"write": write, "check": check}[sys.argv[1]](Path(sys.argv[2]))
