"""Every format that we read."""

from dataclasses import replace

from training_exporter.config.reading import ReadingSettings
from training_exporter.files.listing import FileKinds, FolderRule, Glance
from training_exporter.formats import launch_record, marks
from training_exporter.formats.console import log
from training_exporter.formats.events import mindspore, tensorboard
from training_exporter.formats.format import Parser
from training_exporter.formats.tables import screening, table
from training_exporter.formats.tables.in_log import TableOrLogParser
from training_exporter.formats.trackers import folders, mlflow, swanlab, wandb
from training_exporter.formats.trainer import hparams_yaml, results, trainer_log, trainer_state


def _log_parser(name: str, settings: ReadingSettings) -> Parser:
    return TableOrLogParser(settings, lambda: log.FORMAT.parser(name, settings))


CONSOLE = replace(log.FORMAT, parser=_log_parser)
TENSORBOARD = tensorboard.FORMAT
TRAINER_LOG = trainer_log.FORMAT
TRAINER_STATE = trainer_state.FORMAT
_OWN = (marks.FORMAT, launch_record.FORMAT)

# Where several formats of one job hold the same value, the first is believed.
FORMATS = {
    format_.name: format_
    for format_ in (
        TENSORBOARD,
        mindspore.FORMAT,
        TRAINER_LOG,
        table.LIGHTNING_FORMAT,
        CONSOLE,
        mlflow.FILES_FORMAT,
        mlflow.ROWS_FORMAT,
        mlflow.DATABASE_FORMAT,
        wandb.FORMAT,
        swanlab.FORMAT,
        table.FORMAT,
        TRAINER_STATE,
        results.FORMAT,
        hparams_yaml.FORMAT,
        *_OWN,
    )
}
TRUST = {name: place for place, name in enumerate(FORMATS)}
_GENERAL = (CONSOLE, table.FORMAT)
_SPECIFIC = [format_ for format_ in FORMATS.values() if format_ not in _GENERAL]
_BY_NAME = [(format_.matches, format_.name) for format_ in (*_SPECIFIC, *_GENERAL)]
_SCREENED = {format_.name: format_ for format_ in FORMATS.values() if format_.screens}
_IGNORED_FOLDERS = frozenset({"__pycache__", "node_modules", "site-packages"})


def _by_name(name: str) -> str | None:
    if name[0] == ".":  # Also rsync's half-copied files.
        return next((own.name for own in _OWN if own.matches(name)), None)
    for matches, kind in _BY_NAME:
        if matches(name):
            return kind
    return None


def _glance(name: str, head: bytes | None, is_all: bool) -> tuple[Glance, str]:
    for format_ in _SCREENED.values():
        if format_.screens and format_.matches(name):
            if head is None:  # Only a name that promises a run is worth a complaint.
                return Glance.TOO_EARLY if format_ in _GENERAL else Glance.WANTED, format_.name
            if (glance := format_.screens(name, head, is_all)) is not Glance.UNWANTED:
                return glance, format_.name
    return Glance.UNWANTED, ""


def _by_content(name: str, head: bytes) -> str:
    """A file that the user names is always read, as a console log if it is nothing else."""
    by_name = _by_name(name)
    if by_name and by_name != CONSOLE.name and by_name not in _SCREENED:
        return by_name
    if sniffed := next((one for one in _SPECIFIC if head and one.sniffs(head)), None):
        return sniffed.name
    if by_name in _SCREENED:
        glance, kind = _glance(name, head, False)
        may_become_one = glance is Glance.TOO_EARLY and not name.lower().endswith(".txt")
        if glance is Glance.WANTED or may_become_one:
            return kind
        if screening.counted_tags(head):
            return table.FORMAT.name
    return CONSOLE.name


_USUAL = FolderRule(_by_name, lambda name: name not in _IGNORED_FOLDERS)
_ONLY_FOLDERS = FolderRule(lambda name: None, _USUAL.enters)


def _rule_for(folder: str, root: str) -> FolderRule:
    if folder.endswith("/catboost_info"):  # Its tables repeat the event files below it.
        return _ONLY_FOLDERS
    return folders.rule_for(folder, root, _USUAL)


FILE_KINDS = FileKinds(
    _rule_for,
    _by_content,
    marks.FILE_NAME,
    _SCREENED,
    _glance,
)
