"""Blanks a shape's noise and respells its oddities, leaving every character in its place."""

import re

from training_exporter.core.vocabulary import Role
from training_exporter.formats.console.recognition import keys
from training_exporter.formats.console.recognition.matching import RANK, TIMESTAMP
from training_exporter.formats.roles import spelt_role

COUNTER = r"(?:step|iter(?:ation)?|epoch|(?:mini-?)?batch)"
# Digits that are no measurement: clocks, dates, source lines, addresses, files and ranks.
_NOISE = re.compile(
    rf"{TIMESTAMP.pattern}|(?<![\d.])\d+(?::\d\d){{1,3}}(?:[.,]\d+)?(?!\d)"
    r"|\b(?:0000|00)[-/]00[-/]00\b|^\[?00/00(?= 00:)|\b[IWE]0000\b|\b(?:INFO|DEBUG)\b"
    r"|\.(?:py|cpp|cc)[:(]\w+|:[\w<>]{1,60}:0+(?= - )|(?<![\d.])\d+(?:\.\d+){2,4}"
    r"|[/\\][^\s,/\\]{1,120}\.(?:ckpt|pth?|h5|hdf5|keras)\b"
    rf"|{RANK.pattern}|device='[\w:]+'",
    re.IGNORECASE,
)
# What TensorFlow and MindSpore print before a tensor's value.
_TENSOR_HEAD = re.compile(r"(?i)(?:<tf\.)?tensor[(:] ?shape=.{0,48}?(?:numpy|value)=")
_QUALIFIER = re.compile(r"(?i)(?<=loss)[(\[](?!nan|inf)([a-z]{2,12})[)\]]")  # `loss(kd)=0.1`
_DOTTED_COUNTER = re.compile(  # `it.110`
    rf"(?<![^\s\[(|])(it|ep|{COUNTER})\.(?=0+(?:/0+)?[\s:,\])|])", re.IGNORECASE
)
# `epoch_3` counts where it opens the line. Later, it names a checkpoint or a value.
_JOINED_COUNTERS = re.compile(
    rf"(?:[^0]{{0,120}}?[\[\]|>-])??\W{{0,8}}(?:(?:it|ep|{COUNTER})_0+(?:/0+)?[\s:,\[\])|]+)+",
    re.IGNORECASE,
)
_BEFORE_COMMA = re.compile(r"(?<![^\W0])([^\W0]{1,40})\W{0,8}0+,0")


def tidy(text: str) -> tuple[str, bool]:
    """Also says whether the text has decimal commas, which become points."""
    quiet = _NOISE.sub(lambda match: "|" * len(match[0]), text)
    quiet = _TENSOR_HEAD.sub(lambda match: " " * len(match[0]), quiet)
    quiet = _DOTTED_COUNTER.sub(r"\1 ", quiet)
    if joined := _JOINED_COUNTERS.match(quiet):
        quiet = joined[0].replace("_0", " 0") + quiet[joined.end() :]
    has_decimal_comma = "0,0" in quiet and "0.0" not in quiet and _has_decimal_comma(quiet)
    if has_decimal_comma:
        quiet = re.sub(r"(?<![0,])(0+),(?=0)", r"\1.", quiet)
    if len(_QUALIFIER.findall(quiet)) > 1:
        quiet = _QUALIFIER.sub(r"_\1 ", quiet)
    return quiet, has_decimal_comma


def _has_decimal_comma(text: str) -> bool:
    """Nobody groups the thousands of a loss. A cost or a reward may have them."""
    names = {spelt_role(word)[0] or word for word in _BEFORE_COMMA.findall(text.lower())}
    names -= {"cost", Role.REWARD.value}
    return any("loss" in name or keys.shows_learning(name) for name in names)
