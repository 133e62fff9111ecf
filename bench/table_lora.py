"""a bfloat16 language model of 135 million parameters: loading it, a LoRA step, and a generated token"""

import json
import os
import tempfile
from dataclasses import replace
from pathlib import Path

from harness import BUILD, Options, Side, compare, figure, row, start, table, times

# The sizes of SmolLM2-135M.
CONFIG = {
    "model_type": "llama",
    "vocab_size": 49152,
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "rope_theta": 100000,
    "tie_word_embeddings": True,
}
CASES = {
    "train 2 128 0": "LoRA step on `q_proj` and `v_proj`, 2 sequences of 128",
    "train 1 256 1": "LoRA step on all seven projections, 1 sequence of 256",
    "generate 64": "A token after 64",
    "generate 1024": "A token after 1,024",
}
# Without AVX-512, PyTorch takes minutes for one bfloat16 step of those sizes.
QUICK_CASES = {
    "train 1 16 0": "LoRA step on `q_proj` and `v_proj`, 16 tokens",
    "generate 16": "A token after 16",
}


def idle(side: Side) -> float:
    """The megabytes of a process that has started, and has loaded its library."""
    side.ask("info")
    return side.megabytes("VmRSS")


def loading(options: Options, folder: Path) -> None:
    alone = replace(options, alone=True)
    with start("lora", alone) as (side,):
        side.ask("load write")
        parameters = side.run(1)[1]
    weights = sum(path.stat().st_size for path in folder.glob("*.safetensors")) / 1e6
    with start("lora", alone) as (side,):
        before = idle(side)
        side.ask("load folder")
        seconds = side.run(1)[0]
        peak = side.megabytes("VmHWM") - before
    table(
        f"Loading {parameters:,.0f} parameters from two shards", "Weights, MB", "Seconds", "Peak MB", "To the weights"
    )
    row(figure(weights), figure(seconds), figure(peak), times(peak / weights))


def steps(options: Options) -> None:
    names = ["xgrad"] if options.alone else ["xgrad", "PyTorch"]
    columns = [f"{name}, ms" for name in names] + ["Ratio"] + [f"{name}, MB" for name in names]
    table("Times, and peak memory above the idle process", "Work", "Threads", *columns)
    for workload, label in (QUICK_CASES if options.quick else CASES).items():
        for threads in options.threads:
            with start("lora", options) as sides:
                before = [idle(side) for side in sides]
                # The largest logit is compared in bfloat16, which has 8 bits.
                result = compare(sides, workload, threads, options, tolerance=0.05 if "generate" in workload else 1e-3)
                peaks = [side.megabytes("VmHWM") - rest for side, rest in zip(sides, before, strict=True)]
            milliseconds = [figure(1000 * seconds) for seconds in result.seconds]
            row(label, threads, *milliseconds, times(result.ratio, 1), *map(figure, peaks))


def report(options: Options) -> None:
    with tempfile.TemporaryDirectory(dir=BUILD) as name:
        os.environ["XGRAD_BENCH_FOLDER"] = name
        (Path(name) / "config.json").write_text(json.dumps(CONFIG))
        loading(options, Path(name))
        steps(options)
