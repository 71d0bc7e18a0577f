"""One rank of a small DDP job. After step 30 the culprit hangs, or slows the others."""

import os
import time
from datetime import timedelta

import torch
import torch.distributed as dist
from script import Script
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, Dataset

script = Script()
device = "cuda:0" if script.backend == "nccl" else "cpu"
# NCCL refuses two ranks on one card unless it takes them for two machines.
os.environ["NCCL_HOSTID"] = os.environ["RANK"]
dist.init_process_group(script.backend, timeout=timedelta(seconds=script.timeout))
rank = dist.get_rank()


def is_fated(fate, step):
    return script.fate == fate and rank == script.culprit and step > script.at


def read_shard(step):
    if is_fated("loader", step):
        time.sleep(3600)
    return torch.ones(4)


class Shards(Dataset):
    def __len__(self):
        return script.steps

    def __getitem__(self, index):
        return read_shard(index + 1)


def augment(step):
    if is_fated("own-code", step):
        time.sleep(3600)
    if is_fated("straggler", step):
        time.sleep(2 * script.pace)


def save_checkpoint(model):
    os.mkfifo("last.pt")  # Like a dead mount, it lets no write through.
    torch.save(model.state_dict(), "last.pt")


def evaluate(model):
    for _ in range(script.evaluation * 20):
        model.module(torch.ones(4, device=device))
        time.sleep(0.05)


def train():
    model = DistributedDataParallel(torch.nn.Linear(4, 1, device=device))
    script.begin()
    for step, batch in enumerate(DataLoader(Shards(), num_workers=2), 1):
        augment(step)
        model(batch.to(device)).sum().backward()
        loss = torch.tensor(script.loss(step), device=device)
        if is_fated("collective", step):
            dist.broadcast(loss, src=0)
        dist.all_reduce(loss)
        if is_fated("save", step):
            save_checkpoint(model)
        if script.evaluation and rank == 0 and step == script.at + 1:
            evaluate(model)
        dist.barrier(device_ids=None if device == "cpu" else [0])
        if rank == 0:
            print(f"step {step}/{script.steps} loss {script.loss(step):.4f}", flush=True)
        script.after(step)


train()
dist.destroy_process_group()
