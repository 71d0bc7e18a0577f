"""What part a process plays in a job, judged by its name and arguments."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from itertools import pairwise

from training_exporter.machine.procfs import Stat


class ProcessRole(Enum):
    OUTSIDER = auto()  # Starts jobs and outlives them: a login shell, tmux, a Jupyter server.
    WRAPPER = auto()  # Runs a command and waits: a shell script, timeout, uv.
    LAUNCHER = auto()  # Its children are the ranks of one job.
    TRAINER = auto()  # Anything that we have no reason to think is something else.
    WORKER = auto()  # Forked or spawned by a trainer.
    RELAY = auto()  # Passes on or copies what another process wrote.
    UTILITY = auto()  # Does a chore beside or between training commands.


_SHELLS = {"sh", "bash", "dash", "ash", "zsh", "ksh", "csh", "tcsh", "fish"}
_NAMES = {
    ProcessRole.OUTSIDER: """systemd init tini docker-init dumb-init sshd sshd-session login tmux
        screen SCREEN zellij script cron crond atd supervisord runsv containerd-shim conmon dockerd
        slurmd slurmstepd pbs_mom sbatchd raylet node code-server notebook rsyslogd""",
    ProcessRole.WRAPPER: """timeout time nohup env sudo su runuser setsid stdbuf unbuffer numactl
        taskset xargs parallel make flock uv poetry pixi conda mamba micromamba strace nsys""",
    ProcessRole.LAUNCHER: """torchrun torch.distributed.run torch.distributed.launch deepspeed
        deepspeed.launcher.launch deepspeed.launcher.runner accelerate accelerate-launch
        accelerate.commands.launch accelerate.commands.accelerate_cli mpirun mpiexec mpiexec.hydra
        hydra_pmi_proxy orterun orted prterun prted horovodrun msrun srun colossalai
        paddle.distributed.launch""",
    ProcessRole.RELAY: """tee cat ts grep egrep sed awk gawk mawk tr cut tail head pv logger
        rotatelogs ssh scp sftp-server rsync rclone cp mv dd tar unzip gzip curl wget docker podman
        kubectl aws gsutil ossutil azcopy s5cmd lftp smbd syncthing vi vim nvim nano""",
    ProcessRole.UTILITY: """sleep watch date ls rm mkdir find du df ps top free git pip pip3 apt-get
        nvidia-smi npu-smi rocm-smi amd-smi tensorboard tensorboard.main wandb wandb-core
        wandb-service gpu_stats torch_shm_manager""",
}
_ROLES = {name: role for role, names in _NAMES.items() for name in names.split()}
_OUR_NAMES = ("training-exporter", "training_exporter")
_PYTHON = re.compile(r"(python|pypy)[\d.]*t?$")
_PYTHON_WORKER = re.compile(r"from multiprocessing|compile_worker|joblib\.externals\.loky")
_RANK_OPTION = re.compile(r"--(?:(?:local|node|global|machine)[-_])?rank\b")
_RESUME_OPTION = re.compile(
    r"resume|restore|continue|(?:^|[-+.]|load_)(?:ckpt|checkpoint)[-_]path", re.IGNORECASE
)
_CONFIG_FILES = (".yml", ".yaml", ".json", ".toml", ".py")
_SLURM_STEP = re.compile(r"\[\d+\.\d+")


def role_of(stat: Stat, arguments: Sequence[str]) -> ProcessRole:
    if stat.kernel:
        return ProcessRole.OUTSIDER
    program = _base(arguments[0]) or stat.name
    if program in _SHELLS:
        runs_a_script = any(not word.startswith("-") for word in arguments[1:])
        return ProcessRole.WRAPPER if runs_a_script else ProcessRole.OUTSIDER
    if program == "slurmstepd" and _SLURM_STEP.search(" ".join(arguments)):
        return ProcessRole.LAUNCHER  # A numbered step runs ranks; the batch step runs anything.
    if _PYTHON.match(program):
        if _PYTHON_WORKER.search(" ".join(arguments[1:5])):
            return ProcessRole.WORKER
        program = _python_program(arguments)
    if program in _OUR_NAMES:
        command = next((b for a, b in pairwise(arguments) if _base(a) in _OUR_NAMES), "")
        return ProcessRole.WRAPPER if command == "run" else ProcessRole.OUTSIDER
    if program.startswith(("jupyter", "containerd-shim")) and not program.endswith(".py"):
        return ProcessRole.OUTSIDER
    return _ROLES.get(program, ProcessRole.WORKER if stat.forked else ProcessRole.TRAINER)


def is_shell_script(command: Sequence[str]) -> bool:
    return _base(command[0]) in _SHELLS or any(word.endswith(".sh") for word in command[:2])


def names_a_rank(arguments: Sequence[str]) -> bool:
    return any(map(_RANK_OPTION.match, arguments))


def without_resume_options(arguments: Sequence[str]) -> list[str]:
    """A job that is started again is often told which checkpoint to go on from."""
    kept, awaits_value = [], False
    for word in arguments:
        name, equals, _ = word.partition("=")
        is_option = word.startswith("-") or bool(equals)
        resumes = is_option and _RESUME_OPTION.search(name) is not None
        if not resumes and (is_option or not awaits_value or word.endswith(_CONFIG_FILES)):
            kept.append(word)
        awaits_value = resumes and not equals
    return kept


def is_notebook_kernel(arguments: Sequence[str]) -> bool:
    return _python_program(arguments).startswith(("ipykernel", "colab_kernel_launcher"))


def is_python(stat: Stat) -> bool:
    return stat.name.startswith(("python", "pt_", "jupyter", "ray::"))


def _base(argument: str) -> str:
    """`bash` from `-bash` or `/bin/bash`, and `tmux` from the title `tmux: server`."""
    return argument.partition(": ")[0].rpartition("/")[2].lstrip("-")


def _python_program(arguments: Sequence[str]) -> str:
    """The module or script that an interpreter runs."""
    words = iter(arguments[1:])
    for word in words:
        if word == "-c":
            break
        if word in ("-W", "-X"):
            next(words, None)
        elif not word.startswith("-"):
            return _base(word)
    return ""
