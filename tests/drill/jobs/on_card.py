"""A small model on an NVIDIA card, which fails after step 30 as only jobs on cards do."""

import torch
from script import Script

_TWO_MINUTES_OF_CYCLES = 240 * 10**9

script = Script()
model = torch.nn.Sequential(torch.nn.Embedding(100, 512), torch.nn.Linear(512, 100)).cuda()
optimizer = torch.optim.AdamW(model.parameters())
ballast = torch.empty(script.gibibytes * 2**30, dtype=torch.uint8, device="cuda")


def train_step(fate):
    tokens = torch.randint(100, (4096,), device="cuda")
    if fate == "out-of-memory":
        torch.empty(2**40, device="cuda")
    if fate == "bad-token":
        tokens[0] = 100
    if fate == "endless-kernel":
        torch.cuda._sleep(_TWO_MINUTES_OF_CYCLES)
    torch.nn.functional.cross_entropy(model(tokens), tokens).backward()
    optimizer.step()
    optimizer.zero_grad()
    torch.cuda.synchronize()


script.begin()
for step in range(1, script.steps + 1):
    train_step(script.fate if step > script.at else None)
    print(f"step {step}/{script.steps} loss {script.loss(step):.4f}", flush=True)
    script.after(step)
