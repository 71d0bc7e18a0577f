from itertools import product

import numpy as np
import pytest

from tests.support.console import read
from training_exporter.config.runs import RunSettings
from training_exporter.core.observations import Scalars
from training_exporter.core.vocabulary import Role
from training_exporter.sources.measurements import Measurements
from training_exporter.sources.tag_table import TagTable, TagWriter
from training_exporter.web.document import run_in_detail


def roles_of(world, tags, **settings):
    world.job("a").log(dict.fromkeys(tags, 500.0))
    values = world.start(**settings).runs["a"].values
    return {role.value: (value.tag, value.value) for role, value in values.items()}


@pytest.mark.parametrize(
    "expected",
    [
        {
            "loss": "Loss/train",
            "eval_loss": "Loss/test",
            "learning_rate": "LearningRate",
            "accuracy": "Acc/val",
            None: ["Acc/train", "Loss/kl", "best_loss"],
        },
        {"loss": "Cost", None: ["batch_cost"]},
        {"loss": "tr_loss", None: ["te_loss"]},
        {"loss": "train_rmse_scaled", None: ["mae", "val_rmse"]},
        {
            "loss": "训练/损失",
            "eval_loss": "验证/损失",
            "learning_rate": "学习率",
            "grad_norm": "梯度范数",
        },
        {
            "loss": "train_loss_step",
            "learning_rate": "lr-AdamW",
            "grad_norm": "grad_2.0_norm_total",
            None: ["train_loss_epoch", "lr-AdamW-momentum", "grad_2.0_norm/fc.weight"],
        },
        {
            "loss": "lm loss",
            "eval_loss": "lm loss validation",
            "learning_rate": "learning-rate",
            "grad_norm": "grad-norm",
            "loss_scale": "loss-scale",
            "step_duration_seconds": "iteration-time",
            None: [
                "lm loss vs samples",
                "throughput",
                "params-norm",
                "load_balancing_loss",
                "lm loss validation ppl",
            ],
        },
        {
            "loss": "Train/Samples/train_loss",
            "learning_rate": "Train/Samples/lr",
            "loss_scale": "Train/Samples/loss_scale",
        },
        {
            "loss": "loss_metrics/global_avg_loss",
            "eval_loss": "validation_metrics/loss",
            "learning_rate": "lr/AdamW/0",
            "grad_norm": "grad_norm",
            "tokens_per_second": "throughput(tps)",
            None: ["loss_metrics/global_max_loss", "tflops"],
        },
        {
            "loss": "actor/pg_loss",
            "learning_rate": "actor/lr",
            "grad_norm": "actor/grad_norm",
            "reward": "critic/rewards/mean",
            "tokens_per_second": "perf/throughput",
            None: [
                "critic/vf_loss",
                "critic/lr",
                "critic/grad_norm",
                "critic/rewards/max",
                "actor/kl_loss",
            ],
        },
        {
            "loss": "train/loss",
            "eval_loss": "eval/wiki_loss",
            "reward": "train/reward",
            "epoch": "train/epoch",
            None: [
                "train/train_loss",
                "train/reward_std",
                "train/rewards/format/mean",
                "eval/samples_per_second",
                "train/num_tokens",
            ],
        },
        {
            "loss": "train/total_loss",
            "tokens_per_second": "perf/tokens_per_sec",
            None: ["train/box_loss", "grad_norm/layer3"],
        },
        {
            "loss": "train/box_loss",
            "eval_loss": "val/box_loss",
            "learning_rate": "lr/pg0",
            "accuracy": "metrics/mAP50(B)",
            None: [
                "train/cls_loss",
                "train/dfl_loss",
                "val/cls_loss",
                "lr/pg1",
                "metrics/mAP50-95(B)",
            ],
        },
        {
            "loss": "train_loss",
            "eval_loss": "eval_loss",
            "accuracy": "eval_top1",
            None: ["eval_top5"],
        },
        {"loss": "total_loss", None: ["loss_cls", "loss_box_reg", "data_time"]},
        {
            "loss": "train_loss_step",
            "eval_loss": "val_loss_epoch",
            None: ["val_loss_step", "top_k"],
        },
    ],
    ids=lambda expected: expected["loss"],
)
def test_each_frameworks_tags_get_their_roles(world, expected):
    wanted = {role: tag for role, tag in expected.items() if role}
    roles = roles_of(world, [*expected.get(None, []), *wanted.values()])
    assert roles == {role: (tag, 500) for role, tag in wanted.items()}


def test_mindformers_times_are_milliseconds_and_its_throughput_is_samples(world):
    roles = roles_of(world, ["iteration-time", "loss", "throughput", "B-samples-per-day"])
    assert roles["step_duration_seconds"] == ("iteration-time", 0.5)
    assert roles["samples_per_second"] == ("throughput", 500)


@pytest.mark.parametrize(
    ("loser", "winner"),
    [
        ("正则损失", "图像分类损失"),
        ("l2_loss", "xent_loss"),
        ("l_pix", "Ltotal"),
        ("err", "均方误差"),
    ],
)
def test_the_whole_or_the_task_is_the_loss(world, loser, winner):
    assert roles_of(world, [loser, winner])["loss"][0] == winner


def test_steps_per_second_become_a_duration(world):
    assert roles_of(world, ["global_step/sec"]) == {
        "step_duration_seconds": ("global_step/sec", 0.002)
    }


def test_the_config_overrides_a_role_or_removes_it(world):
    roles = roles_of(
        world, ["loss", "objective", "lr"], roles={"loss": "objective", "learning_rate": None}
    )
    assert roles == {"loss": ("objective", 500)}


def test_a_better_tag_that_comes_late_takes_the_role_as_if_it_had_come_first(world):
    job = (
        world.start()
        .job("a")
        .train(60, tag="aux_loss")
        .train(5, tag="aux_loss", loss=lambda _: 90.0)
    )
    job.train(5, tag="loss")
    live = world.runs["a"]
    assert (live.values[Role.LOSS].tag, list(live.incidents)) == ("loss", [])
    assert world.start().runs["a"].scalars == live.scalars


def test_tags_can_be_included_and_excluded(world):
    world.job("a").log(
        {"loss": 1.0, "lr": 1.0, "keep/a": 1.0, "keep/b": 1.0, "aux_loss": 1.0, "x": 1.0}
    )
    world.start(tags={"include": ["keep/*"], "exclude": ["keep/b", "lr"]})
    assert set(world.runs["a"].scalars) == {"loss", "keep/a"}


def test_role_tags_win_over_the_tag_limit(world):
    crowd = {f"layer{n}/{name}": 1.0 for n in range(300) for name in ("x", "loss")}
    world.job("a").log(crowd | {"train/loss": 2.0, "lr": 0.5})
    run = world.start(limits={"max_tags_per_run": 10}).runs["a"]
    assert (run.values[Role.LOSS].value, run.values[Role.LEARNING_RATE].value) == (2, 0.5)
    assert len(run.scalars) < 250
    assert [problem.reason for problem in world.problems] == ["too_many_tags"]


@pytest.mark.parametrize(
    "tags",
    [
        ["cross_entropy", "batch_cost"],
        ["MSE", "aux_loss"],
        ["recon_loss", "mse"],
        ["Task_Loss", "KD_Loss"],
        ["l_pix", "l_rate"],
        ["l_total", "l_pix", "l_percep"],
        ["combined_loss", "a_loss"],
        ["errG", "errD_real"],
        ["errG", "errD"],
        ["logloss", "gloss"],
    ],
    ids=" before ".join,
)
def test_the_loss_is_chosen_by_name(world, tags):
    assert roles_of(world, tags) == {"loss": (tags[0], 500)}


@pytest.mark.parametrize(
    ("name", "role"),
    [
        ("tps", "tokens_per_second"),
        ("ips", "samples_per_second"),
        ("total_norm", "grad_norm"),
        ("train/total_norm", "grad_norm"),
        ("精度", "accuracy"),
    ],
)
def test_a_name_has_the_same_role_in_an_event_file_and_in_a_log(world, name, role):
    assert roles_of(world, [name]) == {role: (name, 500)}
    assert read(f"step 1 | loss 2.5 | {name}: 500\n").points[role] == [(1, 500)]


def test_a_terse_name_gives_way_to_a_plain_one_and_evaluation_speed_has_no_role(world):
    roles = roles_of(world, ["norm", "train/grad_norm", "eval/tps"])
    assert roles == {"grad_norm": ("train/grad_norm", 500)}


def logged(world, steps=6, **tags):
    """Follows a job live. A tag is a constant, or a function of the step."""
    job = world.start().job("a")
    for step in range(1, steps + 1):
        job.log({tag: one(step) if callable(one) else one for tag, one in tags.items()}, step)
        world.wait(1)
    return world.runs["a"]


def moving(step):
    return 1 / step


@pytest.mark.parametrize(
    ("tags", "loss"),
    [
        ({"gen_loss": 0.0, "mel_loss": moving}, "mel_loss"),
        ({"loss": 0.7, "mse": moving}, "mse"),
        ({"loss": 0.0, "aux_loss": 0.0}, "loss"),
        ({"loss": float("nan"), "reg_loss": moving}, "loss"),
        ({"a_loss": moving, "b_loss": moving, "vae_loss": lambda step: 2 / step}, "vae_loss"),
        ({"ce": moving, "total": lambda step: 1.5 / step}, "total"),
        ({"g_loss": moving, "cls_loss": moving, "d_loss": lambda step: 2 / step}, "g_loss"),
        ({"ce": moving, "total": lambda step: 32 * step}, "ce"),
        ({"loss": moving, "total": lambda step: 1.5 / step}, "loss"),
    ],
)
def test_the_loss_is_chosen_by_values_live_as_after_a_restart(world, tags, loss):
    assert logged(world, **tags).values[Role.LOSS].tag == loss
    assert world.start().runs["a"].values[Role.LOSS].tag == loss


def test_a_total_of_no_losses_has_no_role_and_a_glued_loss_has(world):
    roles = logged(world, total=lambda step: 1.5 / step, val_logloss=moving).values
    assert (Role.LOSS in roles, roles[Role.EVAL_LOSS].tag) == (False, "val_logloss")


@pytest.mark.parametrize(("every", "loss"), [(1000, "loss_second"), (40, "loss")])
def test_a_loss_that_is_no_longer_logged_gives_way(world, every, loss):
    job = world.start().job("a")
    for step in range(1, 150):
        plain = {"loss": moving(step)} if step < 10 or step % every == 0 else {}
        job.log({**plain, "loss_second": 3 / step}, step)
        if step % 25 == 0:
            world.wait(1)
    assert world.wait(1).runs["a"].values[Role.LOSS].tag == loss
    assert world.start().runs["a"].values[Role.LOSS].tag == loss


def test_a_tag_with_one_point_does_not_take_the_loss(world):
    world.start().job("a").train(5, tag="mse").log({"loss": 1.0})
    assert world.wait(1).runs["a"].values[Role.LOSS].tag == "mse"


def test_nan_that_reaches_an_unused_term_stays_one_incident(world):
    def until_nan(value):
        return lambda step: value(step) if step < 5 else float("nan")

    run = logged(world, 9, mel_loss=until_nan(moving), gen_loss=until_nan(lambda _: 0.0))
    assert [(each.kind, each.tag) for each in run.incidents] == [("loss_not_finite", "mel_loss")]


def test_a_loss_that_is_nan_from_its_second_point_does_not_give_way_to_a_term(world):
    run = logged(world, loss=lambda step: 0.3 if step == 1 else float("nan"), reg_loss=moving)
    assert [(each.kind, each.tag) for each in run.incidents] == [("loss_not_finite", "loss")]


def test_the_mean_return_comes_before_a_total_of_all_episodes(world):
    run = logged(world, TotalReward=lambda step: 50.0 * step, EpRewMean=moving)
    assert run.values[Role.REWARD].tag == "EpRewMean"


def test_tags_that_move_in_turn_cause_no_second_reading():
    settings, tags = RunSettings(), ["aux_loss", "box_loss", "loss"]
    measured, writer = Measurements(settings, TagTable(settings, 10)), TagWriter(0)
    for step, number in product(range(1, 6), range(3)):
        row = np.array([number]), np.array([step]), np.ones(1), np.array([(1 + 2 * number) / step])
        measured.add(writer, Scalars(tags, *row), np.ones(1))
        assert measured.roles[Role.LOSS].slot == 2


@pytest.mark.parametrize(
    ("tags", "objective"),
    [
        (["loss", "kl", "entropy"], "supervised"),
        (["loss", "d_loss"], "supervised"),
        (["loss", "eval/reward"], "supervised"),
        (["loss", "rewards/chosen", "rewards/margins"], "supervised"),
        (["loss", "mean_reward", "margin", "accuracy"], "supervised"),
        (["loss", "q_loss"], "supervised"),
        (["loss", "reward_mse", "observation_mse"], "supervised"),
        (["loss", "pos_reward", "neg_reward"], "supervised"),
        (["loss", "reward_diff", "accuracy"], "supervised"),
        (["loss", "adv_loss"], "supervised"),
        (["loss", "adam_epsilon"], "supervised"),
        (["loss", "reward_mse", "episode_reward"], "reinforcement"),
        (["loss", "epsilon", "score"], "reinforcement"),
        (["critic_loss", "value_loss"], "reinforcement"),
        (["adv_loss", "d_loss"], "adversarial"),
        (["gen_loss", "critic_loss"], "adversarial"),
        (["loss", "reward", "margin"], "reinforcement"),
        (["losses/policy_loss", "losses/value_loss"], "reinforcement"),
        (["train/loss", "rollout/exploration_rate"], "reinforcement"),
        (["loss", "train/approx_kl"], "reinforcement"),
        (["loss", "mean_td_error"], "reinforcement"),
        (["loss", "value_loss", "entropy"], "reinforcement"),
        (["loss", "avg_q"], "reinforcement"),
        (["loss", "steps_per_episode"], "reinforcement"),
        (["loss", "max_queue", "rots_vf_loss"], "supervised"),
        (["loss", "losses/q_values"], "reinforcement"),
        (["loss", "Episode/episode_length"], "reinforcement"),
        (["loss", "std_error", "step_length", "seq_value", "valid_fake"], "supervised"),
        (["loss", "loss_D_fake"], "adversarial"),
        (["G_Loss", "D_Loss"], "adversarial"),
        (["loss_gen", "loss_dis"], "adversarial"),
        (["gloss", "dloss"], "adversarial"),
        (["loss", "gloss"], "supervised"),
        (["l_g_pix", "l_d_real"], "adversarial"),
    ],
)
def test_the_objective(world, tags, objective):
    assert logged(world, 3, **dict.fromkeys(tags, moving)).objective == objective


def test_losses_that_are_switched_off_make_no_gan(world):
    assert logged(world, mel_loss=moving, gen_loss=0.0, d_loss=0.0).objective == "supervised"


def test_unless_there_is_no_other_loss(world):
    assert logged(world, disc_loss=0.0).objective == "adversarial"


def test_the_config_sets_the_objective(world):
    logged(world, 2, loss=moving, reward=moving)
    assert world.start(detection={"objective": "supervised"}).runs["a"].objective == "supervised"


def test_a_reward_that_comes_late_withdraws_what_was_held_against_the_loss(world):
    job = world.start().job("a").train(60).train(3, loss=lambda _: 9.0)
    assert [each.kind for each in world.runs["a"].incidents] == ["loss_spike"]
    job.log({"reward": 1.0})
    assert list(world.wait(1).runs["a"].incidents) == []


@pytest.mark.parametrize("own", ["Environment/Cumulative Reward", "rollout/return", "eprewmean"])
def test_a_bonus_for_exploring_is_not_the_reward(world, own):
    assert roles_of(world, ["Policy/Curiosity Reward", "intrinsic_reward", own])["reward"][0] == own


def test_only_the_margin_is_a_reward_where_answers_are_compared(world):
    tags = ["rewards_train/chosen", "rewards_train/rejected", "rewards_train/margins"]
    assert roles_of(world, tags) == {"reward": (tags[-1], 500)}


def test_a_gan_whose_losses_are_only_letters(world):
    run = logged(world, 3, D=moving, G=moving)
    assert (run.values[Role.LOSS].tag, run.objective) == ("G", "adversarial")
    assert read("[1/5][10/100] G: 1.5 D: 0.5\n").points["G"] == [(10, 1.5)]


def test_a_lone_g_is_no_loss(world):
    assert roles_of(world, ["G", "lr"]).keys() == {"learning_rate"}


@pytest.mark.parametrize(
    ("start", "is_launch", "loss"), [(1, True, 1), (100, False, 1), (51, False, 0)]
)
def test_a_phase_that_shares_no_tag_takes_over(start, is_launch, loss):
    settings = RunSettings()
    measured, writer = Measurements(settings, TagTable(settings, 10)), TagWriter(0)

    def log(number, steps):
        row = np.full(len(steps), number), steps, np.ones(len(steps)), 1 / steps
        measured.add(writer, Scalars(["loss", "cls_loss"], *row), row[2])

    log(0, np.arange(10, 60, 10))
    if is_launch:
        measured.relaunch(0.0)
    log(1, np.arange(start, start + 5))
    assert measured.roles[Role.LOSS].slot == loss
    log(0, np.array([200]))
    assert measured.roles[Role.LOSS].slot == 0


@pytest.mark.parametrize(("first", "is_loss"), [(4.2, True), (0.6, False), (61.5, False)])
def test_a_tag_called_train_is_a_loss_unless_it_may_be_an_accuracy(world, first, is_loss):
    world.job("a").log({"train": first})
    assert (Role.LOSS in world.start().runs["a"].values) == is_loss


@pytest.mark.parametrize(
    ("tags", "is_reward"),
    [
        (["avg_return", "loss"], True),
        (["Metrics/AverageReturn", "policy_loss"], True),
        (["score", "actor_loss"], True),
        (["train/score", "loss", "epsilon"], True),
        (["score", "loss"], False),
        (["score", "g_loss", "critic_loss"], False),
        (["f1_score", "policy_loss"], False),
        (["eval/score", "policy_loss"], False),
    ],
)
def test_a_return_or_score_is_the_reward_of_an_agent(world, tags, is_reward):
    assert ("reward" in roles_of(world, tags)) is is_reward


@pytest.mark.parametrize(
    ("others", "kl"), [({}, "actor/ppo_kl"), ({"actor/kl_loss": 2.5}, "actor/kl_loss")]
)
def test_the_kl_from_the_reference_is_given_before_that_of_one_update(world, others, kl):
    job, values = world.job("a"), {"actor/ppo_kl": 0.001, "actor/entropy": 0.02, **others}
    for step in range(1, 120):
        reward = (0.8 if step < 80 else 0.1) + step * 7 % 5 / 100
        job.log({"critic/rewards/mean": reward, **values}, step)
    (anomaly,) = run_in_detail(world.start().runs["a"])["anomalies"]
    assert anomaly["beside"] == pytest.approx({kl: values[kl], "actor/entropy": 0.02})


def test_verls_score_is_the_reward_unless_that_is_logged(world):
    tags = ["actor/pg_loss", "critic/score/mean", "critic/score/max"]
    assert roles_of(world, tags)["reward"][0] == "critic/score/mean"
    assert roles_of(world, [*tags, "critic/rewards/mean"])["reward"][0] == "critic/rewards/mean"


@pytest.mark.parametrize(
    "tags",
    [
        ["g_loss", "d_loss", "train_pi_loss"],
        ["train_loss", "g_loss", "d_loss"],
        ["pred_loss", "l2_loss"],
        ["ce", "ortho_loss"],
    ],
)
def test_the_whole_or_the_task_comes_before_a_term(world, tags):
    assert roles_of(world, tags)["loss"][0] == tags[0]
