"""`make drill ARGS=...`: real jobs under the real stack, and the whole list of their messages."""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from fnmatch import fnmatch
from pathlib import Path

from tests.drill.card_cases import CARD_CASES
from tests.drill.cases import CASES
from tests.drill.drill import drill

ROOT = Path(__file__).parents[2]
TORCH_VARIABLE = "DRILL_TORCH_PYTHON"
_TORCH_PACKAGES = ("torch", "transformers", "accelerate", "lightning", "tensorboard", "ipykernel")
# Slurm resolves no name unless the machine has an address besides 127.0.0.1.
_NETWORK = 'ip link set lo up && ip address add 192.0.2.1/32 dev lo && exec "$@"'


def main():
    options = _options()
    cases = [
        case
        for case in (CARD_CASES if options.card else CASES)
        if any(fnmatch(case.name, pattern) for pattern in options.patterns)
        and not set(case.needs) & set(options.without)
    ]
    if not cases:
        sys.exit("No case matches; --list shows them.")
    if options.list:
        print("\n".join(f"{case.name:40}{' '.join(case.needs)}".strip() for case in cases))
        return
    needs = {need for case in cases for need in case.needs}
    os.environ["PATH"] += f":{ROOT / '.tools/bin'}:/usr/sbin"
    if not options.is_inside:
        _install(needs)
        if "network" in needs:
            _enter_private_network()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    home = Path(tempfile.mkdtemp(prefix="drill-"))
    faults = drill(cases, home, os.environ.get(TORCH_VARIABLE, ""))
    print(f"\n{len(cases)} cases, {len(faults)} faults", *faults, sep="\n")
    if faults or options.keep:
        print(f"The jobs' files and the servers' logs are in {home}")
    else:
        shutil.rmtree(home)
    sys.exit(bool(faults))


def _options():
    parser = argparse.ArgumentParser(
        prog="make drill",
        description=__doc__,
        epilog=f"{TORCH_VARIABLE} names a Python that has {', '.join(_TORCH_PACKAGES)}. "
        "Without it, they are installed under .tools.",
    )
    parser.add_argument("patterns", nargs="*", default=["*"], help="cases, such as 'hf-*'")
    parser.add_argument(
        "--without", action="append", default=[], choices=["torch", "slurm", "patience"]
    )
    parser.add_argument("--card", action="store_true", help="the cases for an idle NVIDIA card")
    parser.add_argument("--list", action="store_true", help="only name the cases")
    parser.add_argument("--keep", action="store_true", help="keep the files even if all is well")
    parser.add_argument("--is-inside", action="store_true", help=argparse.SUPPRESS)
    return parser.parse_args()


def _install(needs):
    extra = ["slurm"] if "network" in needs else []
    subprocess.run([ROOT / "scripts/get-test-tools", *extra], check=True)
    if "torch" in needs and not os.environ.get(TORCH_VARIABLE):
        folder = ROOT / ".tools/torch"
        python = os.environ[TORCH_VARIABLE] = str(folder / "bin/python")
        if not (folder / ".installed").exists():
            print(f"Installing {', '.join(_TORCH_PACKAGES)} into {folder}")
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            subprocess.run([python, "-m", "pip", "install", "-q", *_TORCH_PACKAGES], check=True)
            (folder / ".installed").touch()


def _enter_private_network():
    """torchrun and Slurm listen on every address."""
    unshare = ["unshare", "--net", *(["--map-root-user"] if os.getuid() else [])]
    again = [sys.executable, "-m", "tests.drill", *sys.argv[1:], "--is-inside"]
    sys.stdout.flush()
    os.execvp("unshare", [*unshare, "sh", "-c", _NETWORK, "sh", *again])


main()
