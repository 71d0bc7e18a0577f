"""Writes console output in the shapes that frameworks and launchers give it."""

from tests.support.console import WIPE, bar


def traceback(last_line, prefix="", outermost="<module>"):
    lines = [
        "Traceback (most recent call last):",
        f'  File "/srv/job/run.py", line 40, in {outermost}',
        "    work()",
        '  File "/srv/job/run.py", line 12, in work',
        '    raise Trouble("Training finished. error: loss=3.0 at step 9")',
        last_line,
    ]
    return "".join(f"{prefix}{line}\n" for line in lines)


def child_failed(exit_code=1):
    report = (
        "run.py FAILED\nFailures:\n  <NO_OTHER_FAILURES>\nRoot Cause (first observed failure):\n"
        f"[0]:\n  rank      : 1 (local_rank: 1)\n  exitcode  : {exit_code} (pid: 812)\n"
    )
    return (
        "W0302 10:00:01.5 700 api.py:900] Sending process 811 closing signal SIGTERM\n"
        f"E0302 10:00:02.5 700 api.py:874] failed (exitcode: {exit_code}) local_rank: 1\n"
        + traceback("torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ")
        + report
    )


def steps(first, last, every=10):
    numbers = range(first, last + 1, every)
    return "".join(f"step {step} | loss {9 / (1 + step / 50):.4f}\n" for step in numbers)


def trainer(last, total=1000, every=10, first=1, burst=0, draw_every=1, wipes=True):
    """Hugging Face's Trainer over two epochs, whose loss at step N is N + 0.5.

    With `burst`, stdout is buffered and that many dicts come out together.
    """
    rate = "1.50s/it" if draw_every == 1 else "30.00it/s"
    out, buffered = [bar(0, total)], []
    for step in range(first, last + 1):
        if step % draw_every == 0:
            out.append(bar(step, total, rate=rate))
        if step % every:
            continue
        values = {"loss": step + 0.5, "learning_rate": 1e-4, "epoch": round(2 * step / total, 2)}
        buffered.append(f"{values}\n")
        out.append(WIPE if wipes else "")
        if len(buffered) >= burst:
            out += buffered
            buffered = []
        out.append(bar(step, total, rate=rate))
    return "".join(out + buffered)


TRAINER_SUMMARY = "\n{'train_runtime': 9.5, 'train_loss': 7.25, 'epoch': 2.0}\n"


def nested_bar(total):
    return "".join(f"\n{bar(count, total)}\x1b[A" for count in range(total + 1)) + "\n"


def lightning(epochs, length, version=0):
    """Each step is drawn with the old loss and then with its own, which is the step + 0.5."""
    out, postfix = ["GPU available: True (cuda), used: True\n"], ""
    for epoch in range(epochs):
        out.append(bar(0, length, f"Epoch {epoch - 1}" if epoch else "Training", postfix))
        out.append(bar(0, length, f"Epoch {epoch}", postfix))
        for count in range(1, length + 1):
            out.append(bar(count, length, f"Epoch {epoch}", postfix))
            postfix = f"v_num={version}, train_loss={epoch * length + count + 0.5}"
            out.append(bar(count, length, f"Epoch {epoch}", postfix))
        out += [f"\n{bar(count, 3, 'Validation DataLoader 0')}\x1b[A" for count in range(4)]
    return "".join(out)
