"""Puts an alert's facts into words."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from training_exporter.core.exit_status import code_message, exit_message
from training_exporter.core.vocabulary import IncidentKind, State
from training_exporter.notify.alert import Alert
from training_exporter.notify.message import Line, one_line, overview_url, safe_url
from training_exporter.notify.rank_text import rank_lines
from training_exporter.wording.catalogue import Phrasebook

_ICONS = {"critical": "🔴", "warning": "🟠", "info": "🔵"}
_FACTS = ("step", "value", "cause", "message", "cards", "duration_seconds", "suspect", "log")
_UNSHOWN_LABELS = ("alertname", "severity", "run", "origin", "instance", "notify", "episode")
_PARTS = ("target", "root", "vendor")  # of a host, which its alerts of one name differ in
_OF_NO_PROGRESS = ("TrainingStalled", "TrainingNeverStarted")
# No rule raises these. Their prose is in the config's language, and says how they ended.
RAISED_BY_UP = ("TrainingDataFolderFull", "TrainingPrometheusNotStoring")
_LATE_SECONDS = 600
_NAME_BYTES = 240
_TEXT_BYTES = 600


@cache
def known_alerts() -> Mapping[str, str]:
    """The key of each shipped alert's entry in the catalogue, by the alert's name."""
    say = Phrasebook(surface="alerts")
    own = {
        key.removeprefix("alert."): key for key in say.phrases if re.fullmatch(r"alert\.\w+", key)
    }
    return own | {say(f"kind.{kind}.alert"): f"kind.{kind}" for kind in IncidentKind}


def alert_title(name: str, say: Phrasebook) -> str:
    """Empty for somebody else's alert."""
    key = known_alerts().get(name)
    return say.first(f"{key}.title", key) if key else ""


class AlertText:
    def __init__(self, language: str, now: float) -> None:
        self._say = Phrasebook(language, "alerts")
        self._now = now

    def in_full(self, alert: Alert) -> list[Line]:
        subject = _name(alert.labels.get("run")) or _host(alert)
        title = self._title(alert)
        texts = [
            self._say("labelled", title, subject) if subject else title,
            *(rank_lines(alert.name, alert.annotations, self._say) if alert.is_firing else ()),
            *self._whereabouts(alert),
            *(self._what_happened(alert) if alert.is_firing else self._how_it_stopped(alert)),
            self._other_labels(alert),
        ]
        return [Line(text) for text in texts if text] + self._links([alert])

    def heading(self, alerts: Sequence[Alert]) -> list[Line]:
        """For a list of alerts of one name."""
        return [Line(f"{self._title(alerts[0])} ({len(alerts)})"), *self._links(alerts)]

    def heading_and_facts(self, alerts: Sequence[Alert]) -> list[Line]:
        """Also says what all of them have in common, for a list that has only their names."""
        title, *links = self.heading(alerts)
        first = alerts[0]
        facts = ((self._say("cause"), self._cause), (self._part(first, "message"), self._message))
        shared = (
            self._pair(name, _name(fact(first)))  # short, since every page repeats it
            for name, fact in facts
            if first.is_firing and len(set(map(fact, alerts))) == 1
        )
        return [title, *map(Line, filter(None, shared)), *links]

    def subject(self, alert: Alert) -> str:
        """Enough to tell the alert from others of its name."""
        labels = alert.labels
        if run := _name(labels.get("run")):
            origin = _name(labels.get("origin")) or _host(alert)
            return f"{run} ({origin})" if origin else run
        part = next((labels[name] for name in _PARTS if name in labels), "")
        others = self._other_labels(alert) or _card(alert) or _name(part)
        summary = _name(alert.annotations.get("summary"))
        return f"{_host(alert)} {others}".strip() or summary or _name(alert.name)

    def subject_and_fact(self, alert: Alert) -> str:
        facts = alert.annotations
        step = self._say("at_step", _name(facts["step"])) if "step" in facts else ""
        fact = self._cause(alert) or self._value(alert) or self._span(facts.get("duration_seconds"))
        fact = fact or _name(self._message(alert))
        detail = ", ".join(filter(None, (step, fact))) if alert.is_firing else ""
        if not _is_ours(alert):
            detail = _name(facts.get("summary"))
        subject = self.subject(alert)
        return subject if subject.endswith(detail) else self._say("labelled", subject, detail)

    def sample(self, host: str) -> list[Line]:
        return [
            Line(f"🔔 {self._say('test_title')}"),
            Line(self._pair(self._say("host"), _name(host))),
            Line(self._say("test_body")),
        ]

    def _part(self, alert: Alert, part: str) -> str:
        return self._say.first(f"{known_alerts().get(alert.name)}.{part}", f"any_alert.{part}")

    def _title(self, alert: Alert) -> str:
        title = alert_title(alert.name, self._say) or _name(alert.name) or self._say("any_alert")
        if variant := variant_of(alert):
            signal = _name(alert.annotations.get("signal"))
            title = self._say(f"variant.{variant}", title=title, signal=signal)
            if not alert.is_firing:
                return f"⚪ {title}"
        if has_recovered(alert):
            return f"🟢 {self._say('recovered')}"
        if not alert.is_firing:
            return f"⚪ {self._say('stopped', title)}"
        icon = _ICONS.get(alert.severity, "🟡")
        return f"{icon} {self._say('reminder', title) if alert.is_reminder else title}"

    def _whereabouts(self, alert: Alert) -> Iterator[str]:
        host, origin = _host(alert), _name(alert.labels.get("origin"))
        if "run" in alert.labels:
            yield self._pair(self._say("host"), host)
        if origin != host:
            yield self._pair(self._say("origin"), origin)

    def _what_happened(self, alert: Alert) -> Iterator[str]:
        facts = alert.annotations
        note = "" if variant_of(alert) else self._part(alert, "note")
        has_facts = any(name in facts for name in _FACTS)
        # The rules' own prose is English and repeats the facts, so it is only the fallback.
        needs_prose = not (_is_ours(alert) and (has_facts or (note and self._say.language != "en")))
        if needs_prose:
            # With a note of ours, the alert is about the monitoring, and its summary is the title.
            yield from _prose(alert)[-1:] if note else _prose(alert)
        yield self._pair(self._say("step"), self._step(alert))
        yield self._pair(self._part(alert, "value"), self._value(alert))
        yield self._pair(self._say("beside"), one_line(facts.get("beside", ""), _TEXT_BYTES))
        yield self._pair(self._part(alert, "duration"), self._span(facts.get("duration_seconds")))
        yield self._pair(self._say("cause"), self._cause(alert))
        yield self._pair(self._part(alert, "message"), self._message(alert))
        yield self._pair(self._say("place"), _name(facts.get("place")))
        yield self._pair(self._say("exit_status"), _exit_status(alert))
        yield self._pair(self._part(alert, "restarts"), _name(facts.get("restarts")))
        yield self._pair(
            self._say("cards"), one_line(facts.get("cards", ""), _TEXT_BYTES) or _card(alert)
        )
        yield from self._where_to_go_on(alert)
        if not needs_prose:
            yield note
        if alert.started_at and (age := self._now - alert.started_at) > _LATE_SECONDS:
            yield self._pair(self._say("fired"), self._say("ago", self._say.duration(age)))

    def _how_it_stopped(self, alert: Alert) -> Iterator[str]:
        if not _is_ours(alert) or alert.name in RAISED_BY_UP:
            yield from _prose(alert)
        elif variant_of(alert) == "muted":
            until = _seconds(alert.annotations["muted_until"]) or self._now
            yield self._say("muted_for", self._say.duration(until - self._now))
        elif alert.has_ended_in_stall:
            yield self._say.first(f"state.{alert.annotations.get('state')}.afterwards")
            yield self._pair(self._say("step"), self._step(alert))
            yield self._pair(self._say("cause"), self._cause(alert))
            yield self._pair(self._say("exit_status"), _exit_status(alert))
            yield from self._where_to_go_on(alert)
        elif state := self._say.first(f"state.{alert.annotations.get('state')}.afterwards"):
            yield state
        elif alert.name in _OF_NO_PROGRESS:
            yield self._say("progress_unknown")
        elif "run" not in alert.labels:
            yield self._pair(self._say("cards"), _card(alert))
            yield self._pair(self._part(alert, "message"), _name(self._message(alert)))

    def _where_to_go_on(self, alert: Alert) -> Iterator[str]:
        facts = alert.annotations
        step, age = facts.get("checkpoint_step"), self._span(facts.get("checkpoint_age_seconds"))
        parts = (step and self._say("at_step", _name(step)), age and self._say("ago", age))
        yield self._pair(self._say("checkpoint"), self._say("comma").join(filter(None, parts)))
        yield self._pair(self._say("owner"), _name(facts.get("user")))
        yield self._pair(self._say("log"), one_line(facts.get("log", ""), _TEXT_BYTES))

    def _other_labels(self, alert: Alert) -> str:
        """Of somebody else's alert, the labels may be all that is known."""
        if _is_ours(alert):
            return ""
        pairs = (f"{k}={v}" for k, v in sorted(alert.labels.items()) if k not in _UNSHOWN_LABELS)
        return one_line(", ".join(pairs), _TEXT_BYTES)

    def _links(self, alerts: Sequence[Alert]) -> list[Line]:
        links = []
        for page in ("dashboard", "runbook", "silence"):
            urls = {alert.annotations.get(f"{page}_url", "") for alert in alerts}
            if len(urls) > 1 and page != "silence":
                urls = set(map(overview_url, urls))
            is_useful = alerts[0].is_firing or page == "dashboard"
            if is_useful and len(urls) == 1 and (url := safe_url(urls.pop())):
                links.append(Line(self._say(page), url))
        return links

    def _step(self, alert: Alert) -> str:
        step, planned = (_name(alert.annotations.get(key)) for key in ("step", "planned_steps"))
        return self._say("step_of", step, planned) if step and planned else step

    def _value(self, alert: Alert) -> str:
        tag, value, expected = (
            _name(alert.annotations.get(k)) for k in ("tag", "value", "expected")
        )
        if not value:
            return ""
        # Where the catalogue says what the value is, the tag only says where it was found.
        is_of_tag = self._part(alert, "value") == self._say("any_alert.value")
        named = f"{tag} = {value}" if tag and is_of_tag else value
        return self._say("expected", named, expected) if expected else named

    def _cause(self, alert: Alert) -> str:
        if kind := alert.annotations.get("broken"):
            return self._say.first(f"kind.{kind}.title", f"kind.{kind}") or _name(kind)
        cause = alert.annotations.get("cause") or alert.labels.get("cause", "")
        return self._say.first(f"cause.{cause}.clause") or _name(cause)

    def _message(self, alert: Alert) -> str:
        text = one_line(alert.annotations.get("message", ""), _TEXT_BYTES)
        return self._say.first(f"throttle.{text}") or text

    def _span(self, seconds: str | None) -> str:
        found = _seconds(seconds)
        return "" if found is None else self._say.duration(found)

    def _pair(self, name: str, value: str) -> str:
        return self._say("labelled", name, value) if value else ""


def variant_of(alert: Alert) -> str:
    """Which of the catalogue's `variant` titles takes the place of the alert's own, if any."""
    facts = alert.annotations
    if alert.is_firing:
        if alert.name == "TrainingFinished" and "broken" in facts:
            return "broken"
        is_stopped = alert.name == "TrainingEnded" and "signal" in facts
        return "stopped" if is_stopped else ""
    if alert.has_ended_in_stall:
        return "killed"
    return "muted" if "muted_until" in facts and _is_ours(alert) else ""


def has_recovered(alert: Alert) -> bool:
    """A stall also stops when its run dies or goes out of sight, so this takes evidence."""
    is_running = alert.annotations.get("state") == State.RUNNING
    return alert.name == "TrainingStalled" and not alert.is_firing and is_running


def _seconds(text: str | None) -> float | None:
    found = re.fullmatch(r"[0-9]{1,12}(\.[0-9]*)?", text or "")
    return float(found[0]) if found else None


def _exit_status(alert: Alert) -> str:
    """Nothing if the error line already says it."""
    status, signal = (_name(alert.annotations.get(key)) for key in ("exit_status", "signal"))
    opening = alert.annotations.get("message", "").partition(";")[0]
    code = int(status) if re.fullmatch("-?[0-9]{1,9}", status) else 0
    if code and opening in (exit_message(code), code_message(code)):
        return ""
    if signal and status.isdigit():
        return f"{status} ({signal})"
    return signal or status


def _is_ours(alert: Alert) -> bool:
    return alert.name in known_alerts()


def _name(text: str | None) -> str:
    """Long names differ at their ends as often as at their starts, so the middle is cut."""
    whole = one_line(text or "", 4096).encode()
    if len(whole) <= _NAME_BYTES:
        return whole.decode()
    half = _NAME_BYTES // 2
    return f"{whole[:half].decode(errors='ignore')}…{whole[-half:].decode(errors='ignore')}"


def _host(alert: Alert) -> str:
    labels = alert.labels
    known = alert.annotations.get("host") or labels.get("host") or labels.get("origin")
    return _name(known or labels.get("instance"))


def _card(alert: Alert) -> str:
    vendor, device = alert.labels.get("vendor"), alert.labels.get("device")
    return _name(f"{vendor} {device}") if vendor and device else ""


def _prose(alert: Alert) -> list[str]:
    texts = (one_line(alert.annotations.get(key, ""), 1500) for key in ("summary", "description"))
    return list(dict.fromkeys(filter(None, texts)))
