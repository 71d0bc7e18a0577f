"""What a report says, before it is laid out."""

import numpy as np
import pytest

from tests.support.reports import NOW, falling_loss, incident, made_run, report_of, track
from training_exporter.core.vocabulary import Cause, IncidentKind, Reason, Role, State
from training_exporter.history.report.comparison import comparisons
from training_exporter.history.report.digest import digest, subject
from training_exporter.history.report.findings import findings
from training_exporter.sources.lost_time import TimeUse
from training_exporter.wording.catalogue import Phrasebook

SAY = Phrasebook("en", "report")


def names(histories):
    return [history.run.run for history in histories]


def test_runs_that_ended_before_the_period_are_counted_and_left_out():
    report = report_of(
        made_run("old", [falling_loss(end=NOW - 90_000)], State.FINISHED),
        made_run("new", [falling_loss(end=NOW - 80_000)], State.FINISHED),
    )
    assert (names(report.runs), report.earlier_runs) == (["new"], 1)


def test_what_needs_attention():
    def run(name, state, *incidents):
        return made_run(name, [falling_loss()], state, incidents=incidents)

    report = report_of(
        run("healthy", State.RUNNING),
        run("old spike", State.RUNNING, incident(IncidentKind.LOSS_SPIKE, 5, time=NOW - 90_000)),
        run("new spike", State.RUNNING, incident(IncidentKind.LOSS_SPIKE, 5)),
        run("silent", State.INACTIVE),
        made_run("hung", [falling_loss()], State.STALLED, planned_steps=2000),
        run("recovered", State.FINISHED, incident(IncidentKind.LOSS_SPIKE, 5)),
        run("ruined", State.FINISHED, incident(IncidentKind.LOSS_NOT_FINITE, 5, active=True)),
    )
    assert names(report.needing_attention) == ["hung", "new spike", "ruined", "silent"]


def test_a_run_whose_state_another_has_needs_attention_only_for_its_incidents():
    def run(name, *incidents):
        reason = Reason.TOLD_BY_LEAD
        return made_run(name, [falling_loss()], State.INACTIVE, reason=reason, incidents=incidents)

    report = report_of(run("quiet"), run("spiked", incident(IncidentKind.LOSS_SPIKE, 5)))
    assert names(report.needing_attention) == ["spiked"]
    assert "Silent" not in digest(report, SAY)


@pytest.mark.parametrize(
    ("state", "since", "waited", "told"),
    [
        (State.STALLED, 7200, 7200, "No progress for 2 h, at step 1,000 of 4,000"),
        (State.STALLED, 86_500, 86_300, "No progress for 1 d,"),
        (State.INACTIVE, 7200, 0, "Silent for 2 h"),
    ],
)
def test_a_silence_is_a_stall_only_if_the_exporter_says_so(state, since, waited, told):
    report = report_of(made_run("a", [falling_loss(end=NOW - since)], state, planned_steps=4000))
    assert report.time_use.stalled == waited
    assert told in digest(report, SAY)


def test_a_stall_that_still_lasts_is_lost_time():
    report = report_of(made_run("a", [falling_loss(101, end=NOW - 3000)], State.STALLED))
    assert report.time_use == TimeUse(total=4000, stalled=3000)


def test_a_rollback_within_one_file_is_a_restart():
    steps = np.concatenate([np.arange(1, 501), np.arange(401, 601)])
    [history] = report_of(made_run("a", [track("loss", steps, NOW - 700 + np.arange(700), 1)])).runs
    assert (history.restarts, history.time_use.redone_steps) == ([401], 100)


def test_speed_is_measured_where_none_is_logged():
    [history] = report_of(made_run("a", [falling_loss(seconds_per_step=2.5)])).runs
    assert set(history.curves[Role.STEP_DURATION].values) == {2.5}


@pytest.mark.parametrize(
    ("spike", "ramp", "hparams", "advice"),
    [
        (60, 10, {}, "short warm-up (10 steps)"),
        (60, 1, {}, "no warm-up"),
        (60, None, {"warmup_steps": 0.0, "warmup_ratio": 0.005}, "short warm-up (5 steps)"),
        (60, 100, {}, "One that recovers"),
        (800, 10, {}, "One that recovers"),
        (60, None, {}, "One that recovers"),
    ],
)
def test_an_early_spike_is_blamed_on_a_short_warm_up(spike, ramp, hparams, advice):
    loss = falling_loss()
    replay = [loss]
    if ramp:
        replay.append(track("learning_rate", loss.steps, NOW, np.minimum(loss.steps / ramp, 1)))
    made = made_run(
        "a", replay, hparams=hparams, incidents=[incident(IncidentKind.LOSS_SPIKE, spike)]
    )
    [finding] = findings(report_of(made).runs[0], SAY, NOW)
    assert advice in finding.remedy


def test_runs_are_compared_within_their_folder_and_strays_with_each_other():
    runs = (made_run(name, [falling_loss()]) for name in ("s/a", "s/b", "t/c", "d"))
    groups = comparisons(report_of(*runs).runs)
    assert [(g.title, sorted(names(g.members))) for g in groups] == [
        ("s", ["s/a", "s/b"]),
        ("", ["d", "t/c"]),
    ]


def test_a_comparison_ranks_runs_and_one_bad_run_does_not_set_the_common_loss():
    def run(name, floor):
        hparams = {"alpha": floor, "lr": floor, "seed": 1.0, "output_dir": name}
        return made_run(name, [falling_loss(floor=floor)], hparams=hparams)

    runs = report_of(run("a", 50), run("b", 2), run("c", 1), run("d", 1.5)).runs
    [group] = comparisons(runs)
    assert names(group.ranked) == ["c", "d", "b", "a"]
    assert group.differing == ["lr", "alpha"]
    assert group.common_loss == pytest.approx(2, abs=0.01)
    assert group.is_sweep


def test_runs_without_hyperparameters_do_not_make_a_sweep():
    settings = ({"lr": 1.0}, {"lr": 2.0}, {})
    runs = (made_run(f"s/{n}", [falling_loss()], hparams=h) for n, h in enumerate(settings))
    assert not comparisons(report_of(*runs).runs)[0].is_sweep


def test_runs_of_one_framework_are_compared_and_a_collapsed_loss_does_not_win():
    loss = falling_loss(floor=3)
    collapsed = track("loss", loss.steps, loss.times, np.where(loss.steps < 500, loss.values, 0))
    fault = [incident(IncidentKind.LOSS_COLLAPSE, 450)]
    report = report_of(
        made_run("a", [collapsed], framework="keras", incidents=fault, hparams={"lr": 0.005}),
        made_run("b", [falling_loss()], framework="keras", hparams={"lr": 0.004999999888}),
        made_run("c", [falling_loss()], framework="lightning"),
    )
    [group] = comparisons(report.runs)
    assert (group.title, names(group.ranked), group.differing) == ("keras", ["b", "a"], [])


def test_the_digest_stays_short_and_puts_failures_first():
    done = [made_run(f"sweep/{n:02}", [falling_loss()], State.FINISHED) for n in range(30)]
    failed = made_run("big\nrun", [falling_loss()], State.CRASHED, cause=Cause.OUT_OF_MEMORY)
    report = report_of(*done, failed)
    assert subject(report, SAY).endswith("1 failed, 0 to look at, 0 running, 30 finished")
    lines = digest(report, SAY).splitlines()
    assert lines[3:5] == ["Failed", "- big run: Out of device memory"]
    assert (len(lines), lines[-1]) == (12, "and 26 more")


@pytest.mark.parametrize(
    ("state", "facts", "told"),
    [
        (State.CRASHED, {"cause": Cause.KILLED, "exit_status": -9}, "Killed (SIGKILL)"),
        (State.CRASHED, {"cause": Cause.TIME_LIMIT, "exit_status": -15}, "(killed by SIGTERM)"),
        (State.STALLED, {"resident_memory_bytes": 2**30}, "and its process is still there"),
        (State.STALLED, {}, "it hung, died, or ended without saying so"),
    ],
)
def test_a_finding_says_what_is_known_of_the_process_once(state, facts, told):
    run = made_run("a", [falling_loss(end=NOW - 7200)], state, **facts)
    (found,) = findings(report_of(run).runs[0], SAY, NOW)
    assert told in f"{found.title} {found.detail}"
