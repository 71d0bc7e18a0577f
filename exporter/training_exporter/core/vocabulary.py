"""The public words: they appear as label values, JSON values and config keys."""

from enum import Enum


class _Word(str, Enum):
    def __str__(self) -> str:
        return str(self.value)


class State(_Word):
    STARTING = "starting"
    RUNNING = "running"
    STALLED = "stalled"
    CRASHED = "crashed"
    ENDED = "ended"
    FINISHED = "finished"
    CANCELLED = "cancelled"
    INACTIVE = "inactive"


LIVE_STATES = (State.STARTING, State.RUNNING, State.STALLED)


class Reason(_Word):
    """Why a run is in its state. People see its phrase, never this word."""

    MARKED_EXIT = "marked_exit"
    EXIT_STATUS = "exit_status"
    SYSTEM_RECORD = "system_record"
    TERMINATED = "terminated"
    NO_HEARTBEAT = "no_heartbeat"
    AWAITING_RESTART = "awaiting_restart"
    CRASH_LEFT_TO_RUN = "crash_left_to_run"
    STALL_LEFT_TO_RUN = "stall_left_to_run"
    STOPPED_BY_RUN = "stopped_by_run"
    FATAL_ERROR = "fatal_error"
    CANCELLED = "cancelled"
    FINISHED = "finished"
    LAST_STEP_AND_GONE = "last_step_and_gone"
    ONLY_EVALUATED = "only_evaluated"
    GONE = "gone"
    NO_STEP_YET = "no_step_yet"
    STEPS_ADVANCE = "steps_advance"
    LOG_GROWS = "log_grows"
    LAST_STEP_AND_QUIET = "last_step_and_quiet"
    NO_PROGRESS = "no_progress"
    SUPERSEDED = "superseded"
    TOLD_BY_LEAD = "told_by_lead"
    CELL_ENDED = "cell_ended"
    SILENT_BEFORE_US = "silent_before_us"
    SILENT_FOR_LONG = "silent_for_long"


class Cause(_Word):
    OUT_OF_MEMORY = "out_of_memory"
    HOST_OUT_OF_MEMORY = "host_out_of_memory"
    COMMUNICATION = "communication"
    DEVICE_ERROR = "device_error"
    DISK_FULL = "disk_full"
    TIME_LIMIT = "time_limit"
    PREEMPTED = "preempted"
    HANGUP = "hangup"
    KILLED = "killed"
    NODE_LOST = "node_lost"
    NOT_FINITE = "not_finite"
    DIVERGED = "diverged"
    STALLED = "stalled"
    EXCEPTION = "exception"


class Trouble(_Word):
    """What `training-exporter run` can be asked to act on."""

    CRASH = "crash"
    STALL = "stall"
    NAN = "nan"
    DIVERGENCE = "divergence"


class SuspectReason(_Word):
    STOPPED = "stopped"
    GONE = "gone"
    LOADING = "loading"
    SAVING = "saving"
    COMPUTING = "computing"
    MISMATCH = "mismatch"
    FAILED = "failed"
    BEHIND = "behind"
    SLOW = "slow"


class Role(_Word):
    """What a tag means. A tag spelt exactly like a role has that role, in base units."""

    LOSS = "loss"
    EVAL_LOSS = "eval_loss"
    LEARNING_RATE = "learning_rate"
    GRAD_NORM = "grad_norm"
    LOSS_SCALE = "loss_scale"
    ACCURACY = "accuracy"
    REWARD = "reward"
    EPOCH = "epoch"
    STEP_DURATION = "step_duration_seconds"
    TOKENS_PER_SECOND = "tokens_per_second"
    SAMPLES_PER_SECOND = "samples_per_second"


class Objective(_Word):
    """What a run optimises, which says whether its loss is meant to fall."""

    SUPERVISED = "supervised"
    REINFORCEMENT = "reinforcement"
    ADVERSARIAL = "adversarial"


class IncidentKind(_Word):
    LOSS_SPIKE = "loss_spike"
    LOSS_DIVERGENCE = "loss_divergence"
    LOSS_NOT_FINITE = "loss_not_finite"
    LOSS_COLLAPSE = "loss_collapse"
    REWARD_COLLAPSE = "reward_collapse"
    GRADIENT_EXPLOSION = "gradient_explosion"
    GRADIENT_VANISHING = "gradient_vanishing"
    OVERFLOW = "overflow"
    LOSS_PLATEAU = "loss_plateau"
    OVERFITTING = "overfitting"
    LEARNING_RATE = "learning_rate"
    SLOWDOWN = "slowdown"
    LOSS_OSCILLATION = "loss_oscillation"
    FROZEN_WEIGHTS = "frozen_weights"
    WEIGHT_GROWTH = "weight_growth"
    OUT_OF_BOUNDS = "out_of_bounds"
