"""The status page's own words, in English and Chinese."""

_LANGUAGES = ("en", "zh")

_WORDS = {
    "metrics": ("Metrics", "指标"),
    "runbooks": ("Runbooks", "处理手册"),
    "simulated": (
        "Demo: every run and card on this page is simulated.",
        "演示：本页的所有任务和加速卡均为模拟数据。",
    ),
    "one_needs_you": ("1 run needs you", "1 个任务需要处理"),
    "some_need_you": ("{} runs need you", "{} 个任务需要处理"),
    "one_crashed": ("1 run crashed before monitoring began", "1 个任务在开始监控前已崩溃"),
    "some_crashed": ("{} runs crashed before monitoring began", "{} 个任务在开始监控前已崩溃"),
    "cards_need_you": ("A card needs you", "有加速卡需要处理"),
    "cannot_see": ("Not everything can be read", "部分内容无法读取"),
    "catching_up": ("Reading existing files…", "正在读取已有文件…"),
    "all_quiet": ("Nothing needs you", "无需处理"),
    "no_runs": ("No runs yet", "暂无训练任务"),
    "no_runs_hint": (
        "A run appears here as soon as it writes event files or a training log in a watched path.",
        "任务在监视路径下写入事件文件或训练日志后，就会出现在这里。",
    ),
    "no_paths_hint": (
        "No path is being watched. To follow runs, name their folder:",
        "当前没有监视任何路径。如需跟踪任务，请指定其所在目录：",
    ),
    "other_runs": ("Other runs", "其他任务"),
    "more": ("and {} more", "另有 {} 项"),
    "run": ("Run", "任务"),
    "state": ("State", "状态"),
    "step": ("Step", "步数"),
    "at_step": ("step {}", "第 {} 步"),
    "expected": ("expected {}", "预期 {}"),
    "ongoing": ("ongoing", "持续中"),
    "muted": ("muted", "已静音"),
    "left": ("{} left", "剩余 {}"),
    "ago": ("{} ago", "{}前"),
    "loss": ("Loss", "损失"),
    "eval_loss": ("Eval loss", "验证损失"),
    "reward": ("Reward", "奖励"),
    "speed": ("Speed", "速度"),
    "last_progress": ("Advanced", "最近进展"),
    "last_checkpoint": ("Saved", "最近保存"),
    "tokens_rate": ("{} tok/s", "{} tok/s"),
    "samples_rate": ("{} samples/s", "{} 样本/秒"),
    "step_time": ("{} s/step", "{} 秒/步"),
    "curve": ("Loss by step", "损失随步数的变化"),
    "log_scale": ("log scale", "对数坐标"),
    "no_curve": ("No loss curve", "暂无损失曲线"),
    "cards": ("Cards", "加速卡"),
    "no_cards": (
        "No card is visible from here. If there should be one, run",
        "未发现加速卡。如果本机装有加速卡，请运行",
    ),
    "memory": ("Memory", "显存"),
    "utilization": ("Utilization", "利用率"),
    "card_down": ("cannot be read", "无法读取"),
    "card_faulty": ("reports a fault", "报告故障"),
    "card_throttled": ("throttled: {}", "降频：{}"),
    "driver_down": ("The driver does not answer.", "驱动没有响应。"),
    "problems": ("What could not be read", "无法读取的内容"),
    "watching": ("Watched paths", "监视路径"),
    "root_missing": ("does not exist yet", "尚不存在"),
    "root_unreadable": ("cannot be read", "无法读取"),
    "root_stuck": ("reading hangs", "读取卡住"),
    "root_reading": ("still being read", "正在读取"),
    "root_read": ("files: {}, read: {}", "{} 个文件，已读取 {}"),
    "unit.s": ("{} s", "{} 秒"),
    "unit.min": ("{} min", "{} 分钟"),
    "unit.h": ("{} h", "{} 小时"),
    "unit.d": ("{} days", "{} 天"),
    "state.starting": ("starting", "启动中"),
    "state.running": ("running", "运行中"),
    "state.stalled": ("stalled", "停滞"),
    "state.crashed": ("crashed", "崩溃"),
    "state.ended": ("ended", "已退出"),
    "state.finished": ("finished", "已完成"),
    "state.cancelled": ("cancelled", "已取消"),
    "state.inactive": ("inactive", "不活跃"),
    "why.starting": ("There is output, but no step yet.", "已有输出，但还没有开始第一步。"),
    "why.running": ("Steps are advancing.", "步数在持续增加。"),
    "why.stalled": ("No progress for longer than allowed.", "没有进展的时间超过了阈值。"),
    "why.crashed": ("There is evidence of failure.", "发现了失败的迹象。"),
    "why.ended": ("Its process is gone and nothing says why.", "进程已退出，原因不明。"),
    "why.finished": ("It reached its end.", "训练已正常结束。"),
    "why.cancelled": ("It was interrupted or cancelled.", "任务被手动中断或取消。"),
    "why.inactive": ("It has been silent for a long time.", "已长时间没有输出。"),
    "why.silence": ("No progress for {}; the limit is {}.", "已有 {}没有进展，阈值为 {}。"),
    "cause.out_of_memory": ("Out of device memory", "显存不足"),
    "cause.host_out_of_memory": ("Out of host memory", "主机内存不足"),
    "cause.communication": ("Communication failure", "通信故障"),
    "cause.device_error": ("Device error", "加速卡错误"),
    "cause.disk_full": ("Disk full", "磁盘已满"),
    "cause.time_limit": ("Time limit reached", "超出时限"),
    "cause.preempted": ("Preempted", "被抢占"),
    "cause.hangup": ("Terminal closed", "终端断开"),
    "cause.killed": ("Killed", "被终止"),
    "cause.not_finite": ("NaN or infinity", "出现 NaN 或无穷大"),
    "cause.exception": ("Exception", "程序异常"),
    "kind.loss_spike": ("Loss spike", "损失突增"),
    "kind.loss_divergence": ("Loss diverging", "损失发散"),
    "kind.loss_not_finite": ("Loss not finite", "损失为 NaN 或无穷大"),
    "kind.loss_collapse": ("Loss collapsed", "损失异常塌缩"),
    "kind.gradient_explosion": ("Gradient explosion", "梯度爆炸"),
    "kind.gradient_vanishing": ("Vanishing gradient", "梯度消失"),
    "kind.overflow": ("Overflow", "持续溢出"),
    "kind.loss_plateau": ("Loss plateau", "损失不再下降"),
    "kind.overfitting": ("Overfitting", "过拟合"),
    "kind.learning_rate": ("Odd learning rate", "学习率异常"),
    "kind.slowdown": ("Slowdown", "训练变慢"),
    "kind.loss_oscillation": ("Loss oscillating", "损失震荡"),
    "kind.frozen_weights": ("Frozen weights", "权重不再更新"),
    "kind.weight_growth": ("Weight growth", "权重持续增大"),
    "kind.out_of_bounds": ("Out of bounds", "超出设定范围"),
}


class Words:
    """Call it with a key and the values for its blanks. An unknown language gives English."""

    def __init__(self, language: str) -> None:
        self.language = language if language in _LANGUAGES else "en"

    def __call__(self, key: str, *values: object) -> str:
        return _WORDS[key][_LANGUAGES.index(self.language)].format(*values)

    def duration(self, seconds: float) -> str:
        seconds = max(seconds, 0)
        if seconds < 120:
            return self("unit.s", f"{seconds:.0f}")
        if seconds < 7200:
            return self("unit.min", f"{seconds / 60:.0f}")
        if seconds < 2 * 86400:
            return self("unit.h", f"{seconds / 3600:.1f}")
        return self("unit.d", f"{seconds / 86400:.0f}")
