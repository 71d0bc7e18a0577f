"""A job's settings: Lightning's `hparams.yaml`, the `args.yaml` of Ultralytics and timm, and kin.

It may name Python objects, so nothing in it is constructed.
"""

from collections.abc import Callable

import yaml

from training_exporter.core.observations import Hparams, Observation, Skipped
from training_exporter.formats.format import Format, Traits
from training_exporter.formats.hparams import MAX_HPARAMS, flatten, hparam_from_text
from training_exporter.formats.trainer.parsing import DocumentParser

MAX_BYTES = 128 * 2**10
# Scripts write these as they start. A `config.json` is more often a model's.
_NAMES = frozenset({"hparams.yaml", "args.yaml", "opt.yaml", "hparams.json", "args.json"})
_MAX_DEPTH = 8
_MAX_OPEN_BRACKETS = 32
# Aliases can make a small file stand for billions of nodes.
_MAX_NODES = 10 * MAX_HPARAMS


class _Loader(yaml.SafeLoader):
    def fetch_flow_collection_start(self, token: type[yaml.Token]) -> None:
        # The scanner's work for each token grows with the number of open brackets.
        if self.flow_level >= _MAX_OPEN_BRACKETS:
            raise yaml.YAMLError("nested too deeply")
        super().fetch_flow_collection_start(token)


class _Walk:
    """Turns nodes into plain values, until its allowance of nodes is spent."""

    def __init__(self) -> None:
        self._nodes_left = _MAX_NODES

    def value(self, node: yaml.Node | None, depth: int = 0) -> object:
        self._nodes_left -= 1
        if isinstance(node, yaml.ScalarNode):
            return _scalar(node)
        if node is None or depth >= _MAX_DEPTH:
            return None
        children = node.value[: max(self._nodes_left, 0)]
        self._nodes_left -= len(children)
        if isinstance(node, yaml.SequenceNode):
            return [self.value(child, depth + 1) for child in children]
        mapping = {
            key.value: self.value(child, depth + 1)
            for key, child in children
            if isinstance(key, yaml.ScalarNode)
        }
        # This is how a subclass of dict is dumped.
        return mapping.get("dictitems", mapping) if ":python/" in node.tag else mapping


def _scalar(node: yaml.ScalarNode) -> object:
    kind = node.tag.rpartition(":")[2]
    if kind in ("null", "binary") or not node.value:
        return None
    if kind == "bool":
        return node.value.lower() in ("true", "yes", "on")
    return node.value if node.style else hparam_from_text(node.value)


class HparamsYamlParser(DocumentParser):
    def __init__(self, unwrap: Callable[[object], object] = lambda entry: entry) -> None:
        """`unwrap` takes the value out of a top-level entry."""
        super().__init__(MAX_BYTES)
        self._unwrap = unwrap
        self._reported: dict[str, float | str] = {}
        self._error_reported = False

    def _read(self, text: str) -> list[Observation]:
        try:
            settings = _Walk().value(yaml.compose(text, _Loader))
        except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
            return self._failure(error, len(text.rstrip()))
        entries = settings.items() if isinstance(settings, dict) else ()
        values = flatten({name: self._unwrap(entry) for name, entry in entries})
        fresh = {name: value for name, value in values.items() if self._reported.get(name) != value}
        self._reported = values
        return [Hparams(fresh)] if fresh else []

    def _failure(self, error: Exception, length: int) -> list[Observation]:
        place = getattr(error, "problem_mark", None)
        if self._error_reported or (place and place.index >= length):  # The rest may yet come.
            return []
        self._error_reported = True
        where = f" at line {place.line + 1}" if place else ""
        return [Skipped("malformed_file", f"not read: invalid YAML{where}")]


FORMAT = Format(
    "hparams_yaml",
    lambda name: name.lower() in _NAMES,
    lambda head: False,
    lambda name, settings: HparamsYamlParser(),
    traits=Traits(rewritten=True, auxiliary=True),
)
