"""The numbers that a simulated run logs, under the tags that Hugging Face's Trainer uses."""

import math
from random import Random

from training_exporter.stack.demo.scripts import Script

WARMUP_STEPS = 50
_SEQUENCE_LENGTH = 2048
_STEPS_PER_EPOCH = 500
# Added, in shares of the first loss. Spikes that stay below it would become a habit, and go untold.
_SPIKE_SHAPE = (0.7, 0.9, 0.5, 0.25)


def training_values(
    script: Script, step: int, step_seconds: float, noise: Random
) -> dict[str, float]:
    samples_per_second = script.batch_size * noise.gauss(1, 0.012) / step_seconds
    values = {
        "train/loss": _loss_level(script, step) * noise.gauss(1, 0.02) + _spike(script, step),
        "train/grad_norm": (0.5 + _unlearnt(step)) * noise.gauss(1, 0.06),
        "train/learning_rate": _learning_rate(script, step),
        "train/loss_scale": 2.0 ** (14 + (step // 400) % 3),
        "train/samples_per_second": samples_per_second,
        "train/tokens_per_second": samples_per_second * _SEQUENCE_LENGTH,
        "train/entropy": (0.8 + 2 * _unlearnt(step)) * noise.gauss(1, 0.02),
        "train/epoch": step / _STEPS_PER_EPOCH,
    }
    if script.rewarded:
        values["train/reward"] = 0.9 * (1 - _unlearnt(step)) + noise.gauss(0, 0.02)
        values["train/kl"] = 0.05 * (1 - _unlearnt(step)) * noise.gauss(1, 0.1)
    return values


def evaluation_values(script: Script, step: int) -> dict[str, float]:
    loss = 1.04 * _loss_level(script, step)
    return {"eval/loss": loss, "eval/accuracy": math.exp(-loss / 4)}


def tensor_deviations(step: int) -> dict[str, float]:
    learnt = 1 - _unlearnt(step)
    return {
        "weights/attention": 0.02 + 0.012 * learnt,
        "weights/mlp": 0.02 + 0.02 * learnt,
        "gradients/attention": 0.004 - 0.003 * learnt,
        "gradients/mlp": 0.002 - 0.0012 * learnt,
    }


def _unlearnt(step: int) -> float:
    """Falls from 1 towards 0 as a power law, as real losses do."""
    return 1 / math.sqrt(1 + step / 30)


def _loss_level(script: Script, step: int) -> float:
    return script.best_loss + (script.first_loss - script.best_loss) * _unlearnt(step)


def _spike(script: Script, step: int) -> float:
    if not script.spike_every:
        return 0
    spikes, steps_since = divmod(step, script.spike_every)
    is_spiking = spikes and steps_since < len(_SPIKE_SHAPE)
    return script.first_loss * _SPIKE_SHAPE[steps_since] if is_spiking else 0


def _learning_rate(script: Script, step: int) -> float:
    cosine = 0.55 + 0.45 * math.cos(math.pi * step / script.planned_steps)
    return script.learning_rate * min(step / WARMUP_STEPS, 1) * cosine
