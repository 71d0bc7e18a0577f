# The PDF report and its digest.
title: [Training report, 训练报告]
nothing: [No run was active in this period., 此期间没有任何训练任务。]
earlier:
  - "Runs last active before this period, and left out: {count}"
  - 此期间之前已停止、未列入本报告的任务：{count} 个
all_well: [Nothing failed and nothing needs attention., 没有任务失败，也没有需要关注的问题。]

failed: [Failed, 失败]
attention: [Needs attention, 需要关注]
running: [Running, 运行中]
finished: [Finished, 已完成]
effective: [Effective training time, 有效训练时间]
effective_of: ["{effective} of {total}", "{effective} / {total}"]
time_lost: [Time lost, 损失的时间]
lost_and_untimed:
  - "{lost}, and {untimed} more in runs whose logs have no times"
  - "{lost}；日志没有时间戳的任务另有 {untimed}"
all_runs: [All runs, 全部任务]
counts:
  - "{failed} failed, {attention} to look at, {running} running, {finished} finished"
  - 失败 {failed}，需要关注 {attention}，运行中 {running}，已完成 {finished}

when: [When, 时间]
why: [Why, 原因]
what: [What, 情况]
progress: [Progress, 进度]
estimated_end: [Estimated end, 预计结束]
took: [Took, 用时]
started: [Started, 开始]
last_progress: [Last progress, 最近进展]
last_checkpoint: [Last checkpoint, 最近检查点]
waiting: [Stalls and restarts, 停滞与重启]
redone: [Steps redone, 重跑的步数]
redone_amount: ["{steps} ({time})", "{steps}（{time}）"]
effective_share: [Effective, 有效占比]
what_at_step: ["{what} at step {step}", "{what}（第 {step} 步）"]
ends_at: ["ends {time}", "预计 {time} 结束"]
restarted: [Restarted, 已重启]
restarts: [Restarts after a failure, 失败后重启次数]
gone_because: ["Its process went {time} ago. {reason}", "进程已在 {time}前退出。{reason}"]
exited_with: ["exit status {}", "退出状态 {}"]
killed_by: ["killed by {}", "被 {} 终止"]
after_restarts: ["restarts before that: {}", "此前已重启 {} 次"]
with_notes: ["{} ({})", "{}（{}）"]
remedy.terminated:
  - Find out who sent the signal. It is usually the scheduler, at a time limit or a preemption, or a person.
  - 请确认信号来自何处：通常是调度系统（到达时限或被抢占），或有人手动终止。
same_job: [Same job, 同一作业]
silent: [Silent, 无输出]
stalled_alive: ["No progress for {time}, and its process is still there", "已 {time}没有进展，进程仍在"]
stalled_midway:
  - No progress for {time}, at step {step} of {planned}
  - 已 {time}没有进展，停在第 {step} 步（共 {planned} 步）

findings: [Findings, 发现与建议]
finding: [Finding, 发现]
remedy: [Usual remedy, 常见对策]
finding_value: ["{tag} was {value}", "{tag} 为 {value}"]
finding_expected:
  - "{tag} was {value}, against an expected {expected}"
  - "{tag} 为 {value}，预期 {expected}"
finding_steps: ["Step {steps}", "第 {steps} 步"]
finding_times: ["{count} times", "共 {count} 次"]
ongoing: [unresolved, 尚未恢复]
remedy.short_warmup:
  - This came early, after a short warm-up ({steps} steps). Warm up for longer, or lower the peak learning rate.
  - 问题出现在训练初期，而预热很短（{steps} 步）。请延长预热，或降低峰值学习率。
remedy.no_warmup:
  - This came early, and the learning rate had no warm-up. Add one, or lower the peak learning rate.
  - 问题出现在训练初期，而学习率没有预热。请加入预热，或降低峰值学习率。
hparams: [Hyperparameters, 超参数]
efficiency: [Where the time goes, 时间花在哪里]
flops: ["{} TFLOP/s a card", "每卡 {} TFLOP/s"]
mfu: ["MFU {}", "MFU {}"]
parallel.world: ["World size {}", "总进程数 {}"]
parallel.data: ["data parallel {}", "数据并行 {}"]
parallel.tensor: ["tensor {}", "张量并行 {}"]
parallel.pipeline: ["pipeline {}", "流水线并行 {}"]
parallel.context: ["context {}", "上下文并行 {}"]
parallel.expert: ["expert {}", "专家并行 {}"]
profiled: ["From the profile of {time}: {file}", "依据 {time} 的性能剖析：{file}"]
no_curves: [This run has logged no values to draw., 该任务还没有可绘制的数据。]
not_finite: [NaN or Inf, NaN 或 Inf]
rolled_back: [Rolled back, 已回滚]
restart: [Restart, 重启]
level: [Smoothed, 平滑]

comparison: [Runs compared, 任务对比]
comparison_in: ["Runs compared: {group}", "任务对比：{group}"]
best: ["Best {metric}", "最佳{metric}"]
steps_to: ["Steps to loss {loss}", "损失降至 {loss} 的步数"]
comparison_note:
  - Best first. Training loss is smoothed before it is compared. Only hyperparameters that differ are shown.
  - 按结果从好到差排列。训练损失先平滑再比较。仅列出取值不同的超参数。
sweep: [Hyperparameters against the result, 超参数与结果]
hparam: [Hyperparameter, 超参数]
explains:
  - "Effect on the best {metric}, in {runs} runs"
  - "对最佳{metric}差异的解释程度（{runs} 个任务）"
direction: [Direction, 方向]
effect.lower: ["Lower is better (best: {})", "越小越好（最佳：{}）"]
effect.higher: ["Higher is better (best: {})", "越大越好（最佳：{}）"]
effect.near: ["Best near {}", "在 {} 附近最好"]
effect.is: ["Best: {}", "最佳：{}"]
effect.chance: [No clear effect, 无明显影响]
too_few_runs:
  - "Too few runs to tell which hyperparameter matters: {runs} can be compared, and it takes {needed}."
  - 任务太少，无法判断哪个超参数重要：可比较的有 {runs} 个，至少需要 {needed} 个。
no_effect:
  - "In these {runs} runs, no hyperparameter explains the best {metric} better than chance would."
  - 在这 {runs} 个任务中，没有哪个超参数对最佳{metric}的影响超出随机波动。

fleet: [Alerts and devices, 告警与加速卡]
card: [Card, 加速卡]
instance: [Exporter, 导出器]
utilization: [Mean utilization, 平均利用率]
peak_memory: [Peak memory, 显存峰值]
energy: [Energy, 能耗]
no_card_readings:
  - Prometheus has no device readings for this period.
  - Prometheus 中没有此期间的加速卡数据。
fleet_summary:
  - "Devices: {cards} · mean utilization: {utilization} · energy: {energy} · alerts fired: {alerts}"
  - 加速卡 {cards} 张 · 平均利用率 {utilization} · 能耗 {energy} · 告警 {alerts} 次
alerts: [Alert history, 告警历史]
alert: [Alert, 告警]
subject: [Run or device, 任务或加速卡]
first_fired: [First fired, 首次触发]
times: [Times, 次数]
fired_for: [Fired for, 累计时长]
still_firing: [still firing, 仍在告警]
no_alerts: [No alert fired in this period., 此期间没有告警。]
unreachable:
  - Prometheus could not be reached ({error}), so device use and alert history are missing.
  - 无法访问 Prometheus（{error}），因此缺少加速卡使用情况和告警历史。
problems: [Files not fully read, 未能完整读取的文件]
problem_count:
  - "Files not fully read: {count}. They are listed at the end."
  - 有 {count} 个文件未能完整读取，见报告末尾。
file: [File, 文件]
