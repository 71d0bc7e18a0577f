"""Lays alerts out as messages. The more there are, the less is said of each; none is left out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from training_exporter.notify.alert import Alert
from training_exporter.notify.channel import Channel
from training_exporter.notify.message import Line, Message
from training_exporter.notify.wording import Wording, has_recovered

_MAX_IN_FULL = 6
_MAX_WITH_A_FACT = 40
_FEW_MESSAGES = 3
_SEVERITY_ORDER = {"critical": 0, "warning": 1, "info": 3}


@dataclass
class _Page:
    lines: list[Line] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    used: int = 0


def compose(alerts: Sequence[Alert], channel: Channel, now: float) -> list[Message]:
    wording = Wording(channel.language, now)
    ordered = sorted(alerts, key=lambda alert: (_kind(alert), wording.subject(alert)))
    for pages in _layouts(ordered, channel, wording):
        if len(pages) <= _FEW_MESSAGES:
            break
    return [
        Message(tuple(page.lines), _mentions(page.alerts, channel), tuple(page.alerts))
        for page in pages
    ]


def _kind(alert: Alert) -> tuple[bool, int, str, bool, bool]:
    """The most urgent first."""
    rank = _SEVERITY_ORDER.get(alert.severity, 2)
    return not alert.is_firing, rank, alert.name, alert.is_reminder, has_recovered(alert)


def _mentions(alerts: Sequence[Alert], channel: Channel) -> tuple[str, ...]:
    target = channel.target
    is_due = any(alert.is_firing and alert.severity in target.mention_on for alert in alerts)
    return target.mention if is_due else ()


def _layouts(alerts: list[Alert], channel: Channel, wording: Wording) -> Iterator[list[_Page]]:
    if len(alerts) <= _MAX_IN_FULL:
        yield _in_full(alerts, channel, wording)
    if len(alerts) <= _MAX_WITH_A_FACT:
        yield _listed(alerts, channel, wording, is_brief=False)
    yield _listed(alerts, channel, wording, is_brief=True)


def _in_full(alerts: list[Alert], channel: Channel, wording: Wording) -> list[_Page]:
    pages: list[_Page] = []
    for alert in alerts:
        _append(pages, channel, alert, channel.fit(wording.in_full(alert), channel.room))
    return pages


def _listed(alerts: list[Alert], channel: Channel, wording: Wording, is_brief: bool) -> list[_Page]:
    introduce = wording.heading_and_facts if is_brief else wording.heading
    describe = wording.subject if is_brief else wording.subject_and_fact
    pages: list[_Page] = []
    groups = [list(members) for _, members in groupby(alerts, key=_kind)]
    for group in groups:
        if len(group) == 1 and len(groups) <= _MAX_IN_FULL:
            # The one alert of its kind is often the cause of the rest.
            _append(pages, channel, group[0], channel.fit(wording.in_full(group[0]), channel.room))
            continue
        heading = channel.fit(introduce(group), channel.room // 2)
        for alert in group:
            item = channel.fit([Line(f"· {describe(alert)}")], channel.room // 2)
            if alert is not group[0] and pages[-1].used + channel.size(item) <= channel.room:
                _extend(pages[-1], channel, alert, item)
            else:
                _append(pages, channel, alert, heading + item)
    return pages


def _append(pages: list[_Page], channel: Channel, alert: Alert, lines: list[Line]) -> None:
    """Starts a paragraph: on the last page if there is room, or else on a new one."""
    spaced = [Line(""), *lines]
    if pages and pages[-1].used + channel.size(spaced) <= channel.room:
        _extend(pages[-1], channel, alert, spaced)
    else:
        pages.append(_Page())
        _extend(pages[-1], channel, alert, lines)


def _extend(page: _Page, channel: Channel, alert: Alert, lines: list[Line]) -> None:
    page.lines += lines
    page.alerts.append(alert)
    page.used += channel.size(lines)
