"""Starting real jobs, and waiting on real processes."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil

from tests.support.servers import wait_until

PYTHON = f"{sys.executable} -S"
# Forks two data workers, writes its pid to NAME.pid and waits.
_TRAIN = """
import os, sys, time
for _ in range(2):
    if os.fork() == 0:
        time.sleep(300)
        os._exit(0)
name = sys.argv[1]
with open(name + ".tmp", "w") as file:
    file.write(str(os.getpid()))
os.rename(name + ".tmp", name + ".pid")
time.sleep(300)
"""
_TORCHRUN = """
import subprocess, sys
ranks = [subprocess.Popen([sys.executable, "-S", "train.py", f"rank{n}"]) for n in range(2)]
for rank in ranks:
    rank.wait()
"""


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def kill(pid):
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not is_running(pid))


def pid_of(folder, name):
    return int(wait_until(lambda: next(folder.glob(f"{name}.pid"), None)).read_text())


@contextmanager
def shell_job(folder, command, **options):
    """Runs a command in a folder that has `train.py NAME` and `torchrun`; ends all it started."""
    (folder / "train.py").write_text(_TRAIN)
    (folder / "torchrun").write_text(_TORCHRUN)
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    shell = subprocess.Popen(
        ["bash", "-c", command], cwd=folder, start_new_session=True, **{**quiet, **options}
    )
    try:
        yield shell
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
        shell.wait()
