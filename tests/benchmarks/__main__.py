"""Runs every benchmark, or those named, each in a process of its own."""

import subprocess
import sys
from pathlib import Path

folder = Path(__file__).parent
names = sys.argv[1:] or [
    path.stem
    for path in sorted(folder.glob("[!_]*.py"))
    if 'if __name__ == "__main__"' in path.read_text(encoding="utf-8")
]
failed = []
for name in names:
    print(f"\n== {name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"tests.benchmarks.{name}"]).returncode:
        failed.append(name)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
