"""One rank under torchrun, on gloo. Rank 1 meets the fate, and a restart resumes."""

import os
from pathlib import Path

import torch
import torch.distributed as dist
from script import Script

script = Script()
store, rank, size = next(dist.rendezvous("env://"))
# The launcher's store outlives a restart, and still holds the dead ranks' addresses.
store = dist.PrefixStore(os.environ["TORCHELASTIC_RESTART_COUNT"], store)
dist.init_process_group("gloo", store=store, rank=rank, world_size=size)
if script.style == "events":
    from torch.utils.tensorboard import SummaryWriter

    writer = SummaryWriter(comment=f"-{os.getpid()}", flush_secs=1)
script.begin()
checkpoint = Path("last.pt")
saved = torch.load(checkpoint)["step"] if checkpoint.exists() else 0
script.after(saved)
for step in range(saved + 1, script.steps + 1):
    loss = torch.tensor(script.loss(step))
    dist.all_reduce(loss)
    if script.style == "events":
        writer.add_scalar("loss", script.loss(step) + rank / 50, step)
    if rank == 0:
        print(f"step {step}/{script.steps} loss {loss.item() / size:.4f}", flush=True)
        if step % 25 == 0:
            torch.save({"step": step}, checkpoint)
    script.after(step)
dist.destroy_process_group()
