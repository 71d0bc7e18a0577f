"""Runs loop.py as one cell of a real Jupyter kernel, which then stays open."""

import os
import shlex
import signal
import sys
from pathlib import Path

from jupyter_client import KernelManager

os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
manager = KernelManager(transport="ipc")
with open(os.devnull, "w") as nowhere:
    manager.start_kernel(stdout=nowhere, stderr=nowhere)
client = manager.client()
client.start_channels()
client.wait_for_ready()
client.execute(f"%run {shlex.join([str(Path(__file__).with_name('loop.py')), *sys.argv[1:]])}")
signal.pause()
