"""PyTorch's side of distributed.cpp, with DistributedDataParallel on Gloo: distributed.py STEPS RANKS"""

import os
import sys
import tempfile
import time

import torch
import torch.distributed as dist
from steps import LENGTH, VOCABULARY, Gpt

BATCH = 16


def run(rank: int, ranks: int, steps: int, folder: str) -> None:
    dist.init_process_group("gloo", init_method=f"file://{folder}/store", rank=rank, world_size=ranks)
    torch.set_num_threads(1)
    torch.manual_seed(rank)
    tokens = torch.randint(VOCABULARY, (BATCH, LENGTH))
    labels = torch.randint(VOCABULARY, (BATCH * LENGTH,))
    model = torch.nn.parallel.DistributedDataParallel(Gpt())
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    for step in range(-3, steps):
        if step == 0:
            start = time.perf_counter()
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(tokens), labels)
        torch.autograd.backward(loss)
        optimizer.step()
    rate = BATCH * ranks * steps / (time.perf_counter() - start)
    if rank == 0:
        print(rate, sum(x.nbytes for state in optimizer.state.values() for x in state.values()), loss.item())
    dist.destroy_process_group()


def main() -> None:
    steps, ranks = map(int, sys.argv[1:])
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    with tempfile.TemporaryDirectory() as folder:
        context = torch.multiprocessing.get_context("fork")
        workers = [context.Process(target=run, args=(rank, ranks, steps, folder)) for rank in range(ranks)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
    sys.exit(any(worker.exitcode for worker in workers))


if __name__ == "__main__":
    main()
