"""What frameworks, launchers and schedulers call their files and folders."""

import os
import re
from collections.abc import Callable


def _named(pattern: str) -> Callable[[str], object]:
    return re.compile(pattern, re.IGNORECASE).fullmatch


is_rank_folder = _named(r"(?:global_|local_|node_)?rank[-_]?\d+")
is_version_folder = re.compile(r"version_\d+").fullmatch  # Lightning makes one at each launch.
is_console_folder = _named(r"(?:\w+[-_])?logs?|slurm(?:[-_]\w+)?|none_\w+")
is_event_folder = _named(r"tensorboard|tb|summary|(?:\w+_)?logs?")
may_be_logging_dir = re.compile("log|tensorboard|tb").search
is_checkpoint_store = _named(r"(?:checkpoints?|ckpts?)(?:_\w+)?|weights|models?")
is_console_output = _named(r"nohup.*|.*\.(?:out|err)|training-exporter(?:\.rank\d+)?\.log")
is_standard_output = _named(
    r"nohup.*|slurm.*|.*\.(?:out|err)|(?:worker|rank|train|std(?:out|err)).*"
    r"|(?:out|output|log|run|main|info|error|console|scheduler)(?:\.\w+)?"
)
is_the_folders_log = _named(
    r"(?:nohup|train|training|output|log|run)\.\w+|training-exporter(?:\.rank\d+)?\.log"
)
is_the_folders_table = _named(
    r"(?:train(?:ing)?[-_.]?)?(?:results?|metrics|summary|logs?|history|progress|scalars|stats"
    r"|loss(?:es)?|train(?:ing)?)(?:[-_.](?:log|history))?\.\w+"
)
_is_one_of_a_set = _named(
    r"(?:worker|rank|node|workerlog)[-_.]?\d+(?:\.\w+)?"
    r"|(?:info|error|scheduler|stdout|stderr)(?:\.\w+)?"
)
_in_torchruns_folder = re.compile(r"(.*)/attempt_\d+/\d+", re.DOTALL).fullmatch
_SLURM_LOG = re.compile(r"/slurm-(\d+)\.(?:out|err)$")


def slurm_job_id(path: str) -> str:
    found = _SLURM_LOG.search(path)
    return found[1] if found else ""


def without_rank(name: str) -> str:
    return re.sub(r"(?i)[-_.]?rank[-_]?\d+", "", name)


def console_set(path: str, top: str) -> tuple[str, str]:
    """A folder and a stem, shared by the logs of a job's ranks, or by its stdout and stderr."""
    folder, name = os.path.split(path)
    if torchrun := _in_torchruns_folder(folder):
        return torchrun[1], ""
    if is_rank_folder(os.path.basename(folder)) and folder != top:
        return os.path.dirname(folder), ""
    if _is_one_of_a_set(name):
        return folder, ""
    return folder, re.sub(r"(?i)\.(?:std)?(?:out|err)$", "", without_rank(name))
