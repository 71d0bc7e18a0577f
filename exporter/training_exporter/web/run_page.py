"""The page at `/runs/NAME`: what happened to one run, and what to do about it."""

import os
import shlex
from collections.abc import Iterator, Sequence
from itertools import groupby
from urllib.parse import urlencode

from training_exporter.core.efficiency import ProfileSummary
from training_exporter.core.exit_status import signal_of
from training_exporter.core.ranks import Diagnosis
from training_exporter.core.snapshot import RunSnapshot, Snapshot
from training_exporter.core.vocabulary import Role, State
from training_exporter.web import curve, layout, runbooks
from training_exporter.web.addresses import viewer_address
from training_exporter.web.condition import FAILED, condition_of, excuse, is_muted
from training_exporter.web.log_lines import last_lines
from training_exporter.wording.catalogue import Phrasebook
from training_exporter.wording.numbers import percent

_DRAWN = (Role.LOSS, Role.EVAL_LOSS, Role.REWARD, Role.LEARNING_RATE, Role.GRAD_NORM)
_LOGARITHMIC = (Role.LOSS, Role.EVAL_LOSS, Role.GRAD_NORM)
_BUCKETS = curve.WIDTH
_MAY_HAVE_FINISHED = (State.STALLED, State.ENDED, State.INACTIVE)


def render_run_page(
    snapshot: Snapshot,
    run: RunSnapshot,
    language: str = "en",
    root: str = "../",
    hides_log: bool = False,
) -> str:
    say, now = layout.phrasebook(language), snapshot.time
    condition = condition_of(run, now, say)
    cards = {(card.vendor, card.device): card for card in snapshot.devices.cards}
    return layout.render(
        "run.html",
        say,
        root,
        snapshot=snapshot,
        now=now,
        run=run,
        condition=condition,
        excuse=excuse(run, now),
        namesakes=[one for one in snapshot.runs if one.run == run.run and one.origin != run.origin],
        several_origins=len({one.origin for one in snapshot.runs}) > 1,
        exit_status=_exit_status(run.exit_status),
        all_wait_alike=_all_wait_alike(run.diagnosis),
        rank_ranges=rank_ranges,
        runbook=runbooks.section(condition.alert, say.language, root),
        # By its absolute path, which unlike its name needs no config and is never shared.
        mark_command=f"training-exporter mark {shell_word(run.key)}",
        marks=list(_marks(run, now)),
        hides_log=hides_log,
        log_lines=last_lines(run.log_end),
        log_comes_first=run.state in (*FAILED, State.STARTING) and not run.traceback,
        drawings=list(_drawings(run)),
        cards=[(key, cards.get(key), held) for key, held in run.cards.items()],
        bottleneck=run.profile and _bottleneck(run.profile, say.language),
        viewer=viewer_address(run),
    )


def render_missing_page(snapshot: Snapshot, name: str, language: str, root: str) -> str:
    return layout.render(
        "missing.html",
        layout.phrasebook(language),
        root,
        snapshot=snapshot,
        now=snapshot.time,
        name=name,
        search=urlencode({"q": name.rstrip("/").rpartition("/")[2]}),
    )


def shell_word(text: str) -> str:
    """Quoted for a shell. What a page cannot show or a clipboard cannot carry becomes an escape."""
    if text.isprintable():
        return shlex.quote(text)
    characters = (
        chr(byte) if 32 <= byte < 127 and byte not in b"'\\!" else f"\\{byte:03o}"
        for byte in os.fsencode(text)
    )
    return f"$'{''.join(characters)}'"


def rank_ranges(ranks: Sequence[int]) -> str:
    """Such as `0–2, 5`."""
    stretches = (
        [rank for _, rank in stretch]
        for _, stretch in groupby(enumerate(sorted(ranks)), lambda pair: pair[1] - pair[0])
    )
    return ", ".join(f"{each[0]}–{each[-1]}" if each[1:] else str(each[0]) for each in stretches)


def _marks(run: RunSnapshot, now: float) -> Iterator[tuple[str, str]]:
    """Options of `mark`, each after the key of the phrase that explains it."""
    yield ("unmute", "--mute 0") if is_muted(run, now) else ("mute", "--mute 2h")
    if run.state in _MAY_HAVE_FINISHED:
        yield "mark_finished", "--exit-code 0"


def _drawings(run: RunSnapshot) -> Iterator[tuple[Role, curve.CurveDrawing]]:
    speeds = [role for role in layout.SPEEDS if run.curves.get(role)]
    for role in (*_DRAWN, *speeds[:1]):
        tag = run.values[role].tag if role in run.values else None
        # Any incident may explain the loss; the other curves show only their own.
        incidents = [one for one in run.incidents if role is Role.LOSS or one.tag == tag]
        points = run.curves.get(role, ())
        if drawing := curve.lay_out(points, incidents, _BUCKETS, role in _LOGARITHMIC):
            yield role, drawing


def _bottleneck(profile: ProfileSummary, language: str) -> str:
    say, key = Phrasebook(language, "profile"), f"bottleneck.{profile.bottleneck}"
    if key not in say:
        return ""
    share = profile.shares.get(profile.bottleneck, profile.loading_share or 0)
    return say("sentences", say(key, share=percent(share)), say(f"{key}.remedy"))


def _exit_status(status: int | None) -> str:
    if status is None:
        return ""
    sent = signal_of(status)
    return sent.name if sent and status < 0 else str(status)


def _all_wait_alike(diagnosis: Diagnosis | None) -> bool:
    groups = diagnosis.groups if diagnosis and not diagnosis.suspects else ()
    return len(groups) == 1 and groups[0].is_waiting
