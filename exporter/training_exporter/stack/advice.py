"""What was not understood in a reading, and the config that would mend it."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from training_exporter.core.encoding import decode
from training_exporter.core.paths import readable_name
from training_exporter.core.snapshot import RunSnapshot
from training_exporter.core.text import mask_secrets, shorten
from training_exporter.core.vocabulary import Role
from training_exporter.files.screen import read_head
from training_exporter.formats.catalog import CONSOLE, FILE_KINDS
from training_exporter.formats.console.proposals import proposals
from training_exporter.formats.roles import TagKey, is_evaluation, is_housekeeping, stated_role
from training_exporter.formats.tables.columns import describe
from training_exporter.formats.tables.screening import counted_tags, is_named_like_metrics

_MAX_FILES = 200
_HEAD_BYTES = 2**16
_TAGS_SHOWN = 8
_LEAST_LINES = 3
_LIKE_A_LOSS = re.compile(
    "loss|cost|err|obj|nll|elbo|energy|^(?:j|l|ce|total)$", re.IGNORECASE
).search
_SURELY_A_LOSS = re.compile("loss|train|learn", re.IGNORECASE).search
# Scores and clocks are meant to rise, so as the loss they would page for a divergence.
_LIKE_NO_LOSS = re.compile(
    r"psnr|ssim|iou|dice|au[cr]|f1|bleu|rouge|precision|recall|score|fitness"
    r"|time|elapsed|took|speed",
    re.IGNORECASE,
).search


class Advice(NamedTuple):
    subject: str  # A run's name, or a path.
    finding: str
    config: str  # One line of YAML.

    @property
    def remedy(self) -> str:
        return f"Add to the config: {self.config}"


def advise(runs: Sequence[RunSnapshot], unused_files: Iterable[str]) -> Iterator[Advice]:
    """`unused_files` were found by their names, and are part of no run."""
    for run in runs:
        if advice := _for_run(run):
            yield advice
    likely = (
        path
        for path in unused_files
        if _is_log(path) or is_named_like_metrics(os.path.basename(path))
    )
    for path in sorted(islice(likely, _MAX_FILES)):
        if advice := _for_log(path) if _is_log(path) else _for_table(path):
            yield advice


def _for_run(run: RunSnapshot) -> Advice | None:
    if Role.LOSS in run.values or Role.REWARD in run.values:
        return None
    with_role = {value.tag for value in run.values.values()}
    tags = [tag for tag in run.scalars if tag not in with_role and not _LIKE_NO_LOSS(tag)]
    if run.step and (tags := _likeliest_losses(tags)):
        return Advice(run.run, f"has steps but no loss. {_choice(tags)}", _rule(run.run, tags[0]))
    for path in filter(_is_log, run.files):
        if advice := _for_log(path, may_be_score=False):
            return advice
    if not run.step:
        return None
    finding = "has steps but no loss. If its log prints one, a pattern can read it."
    return Advice(run.run, finding, _patterns(r"loss\W+(?P<loss>\S+)"))


def _for_table(path: str) -> Advice | None:
    if not (tags := _likeliest_losses(counted_tags(_head(path)))):
        return None
    name = readable_name(path)
    finding = f"looks like a table of metrics, but was not taken for a run. {_choice(tags)}"
    # Under a name of its own, so that no other run loses its loss.
    run = re.sub(r"[^\w.-]", "_", os.path.basename(os.path.dirname(name))) or "table"
    return Advice(name, finding, f"{{paths: [{_quoted(f'{run}={name}')}], {_rule(run, tags[0])}}}")


def _rule(run: str, loss: str) -> str:
    match = re.sub(r"[*{}]", "?", run)
    return f"runs: [{{match: {_quoted(match)}, roles: {{loss: {_quoted(loss)}}}}}]"


def _for_log(path: str, may_be_score: bool = True) -> Advice | None:
    """Looks for lines that repeat with a rising counter and labelled numbers."""
    is_named_so = "train" in os.path.basename(path).lower()
    found: defaultdict[tuple[str, str], list[tuple[int, float, str]]] = defaultdict(list)
    for line in decode(_head(path)).splitlines():
        for one in proposals(line):
            if one.names_step or is_named_so or _SURELY_A_LOSS(one.label):
                found[one.tag, one.pattern].append((one.step, one.value, line))
    curves = {
        key: points
        for key, points in found.items()
        if len({count for count, _, _ in points}) >= _LEAST_LINES
        and (may_be_score or not _LIKE_NO_LOSS(key[0]))
    }
    if not curves:
        return None
    best = min(curves, key=lambda k: _unlikeness(k[0], curves[k][-1][1] < curves[k][0][1]))
    example = shorten(mask_secrets(curves[best][0][2].strip()), 120)
    finding = f"looks like a training log, but no loss was read from `{example}`."
    return Advice(readable_name(path), finding, _patterns(best[1]))


def _likeliest_losses(tags: Iterable[str]) -> list[str]:
    kept = [tag for tag in tags if not is_housekeeping(TagKey("", tag))]
    return sorted((tag for tag in kept if not describe((tag,)).counters), key=_unlikeness)


def _unlikeness(tag: str, falls: bool = True) -> tuple[bool, ...]:
    key = TagKey("", tag)
    is_other = stated_role(key) not in (None, Role.LOSS, Role.EVAL_LOSS) or _LIKE_NO_LOSS(tag)
    return bool(is_other), is_evaluation(key), not _LIKE_A_LOSS(tag), not falls


def _choice(tags: Sequence[str]) -> str:
    listed = ", ".join(tags[:_TAGS_SHOWN]) + (" and more" if len(tags) > _TAGS_SHOWN else "")
    return f"It has {listed}. The likeliest is {tags[0]}."


def _is_log(path: str) -> bool:
    return FILE_KINDS.rule_for("", "").kind(os.path.basename(path)) == CONSOLE.name


def _head(path: str) -> bytes:
    with suppress(OSError):
        return read_head(path, _HEAD_BYTES)
    return b""


def _patterns(pattern: str) -> str:
    return "reading: {log_patterns: ['" + pattern.replace("'", "''") + "']}"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
