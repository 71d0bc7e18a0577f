"""A hand-written training loop. It resumes from its last checkpoint."""

import logging
import sys
import time
from pathlib import Path

from script import Script


def add_row(path, step):
    """Nothing shows who writes the table, as it is closed at once."""
    header = "" if path.exists() else "step,loss\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as table:
        print(f"{header}{step},{script.loss(step):.4f}", file=table)


def report(step):
    loss, total = script.loss(step), script.steps
    if script.style == "bar":
        bar = f"{100 * step // total:3}%|{'#' * (10 * step // total):10}| {step}/{total}"
        print(f"\r{bar} [00:{step % 60:02}<00:20,  1.00it/s]", end="", file=sys.stderr, flush=True)
    elif script.style == "events":
        writer.add_scalar("train/loss", loss, step)
        writer.flush()
    elif script.style == "dated":  # As if it had been written eleven minutes ago.
        date = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(time.time() - 660))
        print(f"{date} step {step}/{total} loss {loss:.4f}", flush=True)
    elif script.style == "table":
        add_row(Path("results.csv"), step)
    else:
        plan = f"/{total}" if script.style == "planned" else ""
        print(f"step {step}{plan} loss {loss:.4f}", flush=True)


script = Script()
if script.style == "events":
    from torch.utils.tensorboard import SummaryWriter

    writer = SummaryWriter(".")
if script.log:
    log = Path(script.log.replace("TIME", time.strftime("%H-%M-%S")))
    log.parent.mkdir(parents=True)
    logging.basicConfig(filename=log, level=logging.INFO)
script.begin()
saved = max((int(path.name.split("-")[1]) for path in Path().glob("checkpoint-*")), default=0)
for step in range(saved + 1, script.steps + 1):
    report(step)
    if script.table:
        add_row(Path(script.table), step)
    if step % 5 == 0:
        logging.info("Epoch %d train_loss: %.3f", step // 5, script.loss(step) + 0.1)
    if script.save_every and step % script.save_every == 0:
        Path(f"checkpoint-{step}").mkdir()
        Path(f"checkpoint-{step}/model.pt").write_bytes(bytes(1000))
        print(f"Saving model checkpoint to checkpoint-{step}", flush=True)
    script.after(step)
