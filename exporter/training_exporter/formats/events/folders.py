"""Which job a folder of event files belongs to."""

import os
import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from training_exporter.core.observations import Framework, Hparams, Observation, Scalars
from training_exporter.core.paths import is_within, lineage, readable_name, relative_to
from training_exporter.formats.naming import is_rank_folder

_is_split = re.compile(r"(?:val|valid|eval|evaluation|test|dev)(?:[-_].+)?", re.I).fullmatch
_is_dated_by_torch = re.compile(r"[^\W\d_]{3,4}\d\d_\d\d-\d\d-\d\d_.+").fullmatch
_is_dated_by_torchtitan = re.compile(r"\d{8}-\d{4,6}").fullmatch
_is_timestamp = re.compile(r"\d{9,11}(?:\.\d+)?").fullmatch
_SUB_WRITER_DEPTH = 5


@dataclass
class Preview:
    """What the first records of a folder say about who writes there."""

    points: Counter[str] = field(default_factory=Counter)
    has_hparams: bool = False
    by_hugging_face: bool = False

    @property
    def is_conclusive(self) -> bool:
        return self.by_hugging_face or max(self.points.values(), default=0) > 1

    def add(self, observation: Observation) -> None:
        if isinstance(observation, Scalars):
            self.points.update(observation.tags[tag_id] for tag_id in observation.tag_ids.tolist())
            self.by_hugging_face |= {"train/epoch", "train/learning_rate"} <= self.points.keys()
        elif isinstance(observation, Framework):
            self.by_hugging_face |= observation.name == "huggingface"
        elif isinstance(observation, Hparams):
            self.has_hparams = True


class EventFolder(NamedTuple):
    top: str  # The watched folder: no job reaches above it.
    writers: frozenset[tuple[str, int | None]]  # Host and pid.


class EventFolders:
    def __init__(
        self,
        folders: Mapping[str, EventFolder],
        preview: Callable[[str], Preview],
        holds_trainer_files: Callable[[str], bool],
    ) -> None:
        self._folders = folders
        self._preview = preview
        self._holds_trainer_files = holds_trainer_files

    def job_of(self, folder: str) -> tuple[str, str]:
        """The job's folder, and what sets this folder's tags apart within the job."""
        return self._place(folder, self._folders[folder].top)

    def _place(self, folder: str, top: str) -> tuple[str, str]:
        if folder == top:
            return folder, ""
        if self._is_launch(folder):
            runs = os.path.dirname(folder)
            return os.path.dirname(runs) if runs != top else top, ""
        parent, name = os.path.split(folder)
        learn = os.path.join(parent, "learn")
        if folder.endswith("/catboost_info/test") and learn in self._folders:
            return learn, name
        owner = parent if self._is_part(folder) else self._main_writer(folder, top)
        if owner is None:
            return folder, ""
        job, above = self._place(owner, top)
        return job, os.path.join(above, readable_name(relative_to(folder, owner)))

    def _is_launch(self, folder: str) -> bool:
        runs, name = os.path.split(folder)
        output, runs_name = os.path.split(runs)
        if runs_name == "tb":
            return bool(_is_dated_by_torchtitan(name))
        # A plain SummaryWriter() names its folder in the same way, and each is a job of its own.
        if runs_name != "runs" or not _is_dated_by_torch(name) or folder not in self._folders:
            return False
        return self._preview(folder).by_hugging_face or self._holds_trainer_files(output)

    def _is_part(self, folder: str) -> bool:
        parent, name = os.path.split(folder)
        if is_rank_folder(name) or name.lower() in ("train", "training", "validation"):
            return True
        if not _is_split(name):
            return False
        # Alone, or with a longer name, it is more likely somebody's experiment called "test".
        beside_train = any(
            os.path.join(parent, one) in self._folders for one in ("train", "training")
        )
        if name.isalpha():
            return beside_train or parent in self._folders
        return name.startswith("eval_") and parent in self._folders

    def _main_writer(self, folder: str, top: str) -> str | None:
        """The folder whose add_scalars or add_hparams made this one."""
        above = islice(lineage(folder), 1, _SUB_WRITER_DEPTH)
        main = next((p for p in above if p in self._folders and is_within(p, top)), None)
        if main is None or folder not in self._folders:
            return None
        name = readable_name(relative_to(folder, main))
        if _is_timestamp(name):
            return main
        preview = self._preview(folder)
        same_writer = not self._folders[folder].writers.isdisjoint(self._folders[main].writers)
        if not preview.points:
            return main if same_writer else None
        if preview.has_hparams and "hp_metric" not in preview.points:
            return main if same_writer and max(preview.points.values()) == 1 else None
        return main if all(_is_named_after(name, tag) for tag in preview.points) else None


def _is_named_after(name: str, tag: str) -> bool:
    def plain(text: str) -> str:
        return re.sub(r"[\W_]", "_", text)

    return plain(name).startswith(plain(tag) + "_")
