"""Writes the tables of docs/metrics.md from the metric catalogue."""

from pathlib import Path

from training_exporter.metrics import catalog, relay

PAGE = Path(__file__).parents[1] / "docs/metrics.md"
MARKER = "<!-- The rest is written by scripts/write_metrics_reference.py. -->"

# A title, and the labels that all of its families begin with.
_SECTIONS = (("Runs", ("origin", "run")), ("Cards", ("vendor", "device")), ("The exporter", ()))


def page() -> str:
    lines = [PAGE.read_text(encoding="utf-8").partition(MARKER)[0] + MARKER]
    left = list(catalog.FAMILIES)
    for title, shared in _SECTIONS:
        own = [family for family in left if family.labels[: len(shared)] == shared]
        left = [family for family in left if family not in own]
        lines += _section(title, shared, own)
    lines += _section("The relay", (), list(relay.FAMILIES))
    return "\n".join(lines) + "\n"


def _section(title: str, shared: tuple[str, ...], families: list[catalog.Family]) -> list[str]:
    lines = ["", f"## {title}", ""]
    if shared:
        lines += [f"Each has the labels `{shared[0]}` and `{shared[1]}`.", ""]
    lines += ["| Metric | Labels | Meaning |", "|---|---|---|"]
    for family in families:
        labels = ", ".join(f"`{label}`" for label in family.labels[len(shared) :])
        lines.append(f"| `{family.name}` | {labels} | {family.help} |")
    return lines


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
