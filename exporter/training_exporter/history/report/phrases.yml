# Every word of the report: [English, Chinese].
title: [Training report, 训练报告]
period: ["{start} to {end} ({zone})", "{start} 至 {end}（{zone}）"]
nothing: [No run was active in this period., 此期间没有任何训练任务。]
earlier: ["Runs last active before this period, and left out: {count}", "此期间之前已停止、未列入本报告的任务：{count} 个"]
all_well: [Nothing failed and nothing needs attention., 没有任务失败，也没有需要关注的问题。]
more: ["and {count} more", "另有 {count} 项"]
separator: ["; ", "；"]
labelled: ["{label}: {text}", "{label}：{text}"]
seconds: ["{} s", "{} 秒"]
minutes: ["{} min", "{} 分钟"]
hours: ["{} h", "{} 小时"]
days: ["{} d", "{} 天"]

failed: [Failed, 失败]
attention: [Needs attention, 需要关注]
running: [Running, 运行中]
finished: [Finished, 已完成]
effective: [Effective training time, 有效训练时间]
effective_of: ["{effective} of {total}", "{effective} / {total}"]
time_lost: [Time lost, 损失的时间]
all_runs: [All runs, 全部任务]
counts: ["{failed} failed, {attention} to look at, {running} running, {finished} finished",
         "失败 {failed}，需要关注 {attention}，运行中 {running}，已完成 {finished}"]

run: [Run, 任务]
state: [State, 状态]
when: [When, 时间]
step: [Step, 步数]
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
at_step: ["{what} at step {step}", "{what}（第 {step} 步）"]
ends_at: ["ends {time}", "预计 {time} 结束"]
silent.midway: ["No progress for {time}, at step {step} of {planned}", "已 {time}没有进展，停在第 {step} 步（共 {planned} 步）"]
silent.stalled: ["No progress for {time}: it hung, died, or ended without saying so", "已 {time}没有进展：可能卡住、被终止，或结束时未留标记"]
silent.ended: ["Its process went {time} ago and nothing says why", "进程已在 {time}前退出，原因不明"]
silent.inactive: ["Silent for {time}; it may have ended without saying so", "已 {time}没有输出，可能已结束但未留标记"]

findings: [Findings, 发现与建议]
finding: [Finding, 发现]
remedy: [Usual remedy, 常见对策]
finding_value: ["{tag} was {value}", "{tag} 为 {value}"]
finding_expected: ["{tag} was {value}, against an expected {expected}", "{tag} 为 {value}，预期 {expected}"]
measure.loss_oscillation: ["the swing of {tag}", "{tag} 的摆幅"]
measure.slowdown: [the time per step in seconds, 每步耗时（秒）]
measure.frozen_weights: ["the spread of {tag}", "{tag} 的标准差"]
measure.weight_growth: ["the size of {tag}", "{tag} 的大小"]
finding_steps: ["Step {steps}", "第 {steps} 步"]
finding_times: ["{count} times", "共 {count} 次"]
ongoing: [unresolved, 尚未恢复]
hparams: [Hyperparameters, 超参数]
no_curves: [This run has logged no values to draw., 该任务还没有可绘制的数据。]
not_finite: [NaN or Inf, NaN 或 Inf]
rolled_back: [Rolled back, 已回滚]
restart: [Restart, 重启]
level: [Smoothed, 平滑]
log_scale: [log scale, 对数坐标]

comparison: [Runs compared, 任务对比]
comparison_in: ["Runs compared: {group}", "任务对比：{group}"]
best: ["Best {metric}", "最佳{metric}"]
steps_to: ["Steps to loss {loss}", "损失降至 {loss} 的步数"]
comparison_note: [Best first. Training loss is smoothed before it is compared. Only hyperparameters that differ are shown.,
                  按结果从好到差排列。训练损失先平滑再比较。仅列出取值不同的超参数。]
sweep: [Hyperparameters against the result, 超参数与结果]

fleet: [Alerts and devices, 告警与加速卡]
devices: [Devices, 加速卡]
device: [Device, 加速卡]
instance: [Exporter, 导出器]
utilization: [Mean utilization, 平均利用率]
peak_memory: [Peak memory, 显存峰值]
energy: [Energy, 能耗]
no_devices: [Prometheus has no device readings for this period., Prometheus 中没有此期间的加速卡数据。]
fleet_summary: ["Devices: {cards} · mean utilization: {utilization} · energy: {energy} · alerts fired: {alerts}",
                "加速卡 {cards} 张 · 平均利用率 {utilization} · 能耗 {energy} · 告警 {alerts} 次"]
alerts: [Alert history, 告警历史]
alert: [Alert, 告警]
subject: [Run or device, 任务或加速卡]
first_fired: [First fired, 首次触发]
times: [Times, 次数]
fired_for: [Fired for, 累计时长]
still_firing: [still firing, 仍在告警]
no_alerts: [No alert fired in this period., 此期间没有告警。]
unreachable: ["Prometheus could not be reached ({error}), so device use and alert history are missing.",
              "无法访问 Prometheus（{error}），因此缺少加速卡使用情况和告警历史。"]
problems: [Files not fully read, 未能完整读取的文件]
problem_count: ["Files not fully read: {count}. They are listed at the end.", "有 {count} 个文件未能完整读取，见报告末尾。"]
file: [File, 文件]

state.starting: [Starting, 启动中]
state.running: [Running, 运行中]
state.stalled: [Stalled, 停滞]
state.crashed: [Crashed, 崩溃]
state.ended: [Ended, 意外结束]
state.finished: [Finished, 已完成]
state.cancelled: [Cancelled, 已取消]
state.replaced: [Restarted, 已重启]
state.inactive: [Silent, 无输出]

role.loss: [Loss, 损失]
role.eval_loss: [Eval loss, 验证损失]
role.learning_rate: [Learning rate, 学习率]
role.grad_norm: [Gradient norm, 梯度范数]
role.loss_scale: [Loss scale, 损失缩放]
role.accuracy: [Accuracy, 准确率]
role.reward: [Reward, 奖励]
role.epoch: [Epoch, 轮次]
role.step_duration_seconds: [Seconds per step, 每步耗时（秒）]
role.tokens_per_second: [Tokens per second, 每秒 token 数]
role.samples_per_second: [Samples per second, 每秒样本数]

cause.out_of_memory: [Out of device memory, 显存不足]
cause.host_out_of_memory: [Out of host memory, 主机内存不足]
cause.communication: [Communication failure, 通信故障]
cause.device_error: [Device error, 加速卡错误]
cause.disk_full: [Disk full, 磁盘已满]
cause.time_limit: [Time limit reached, 达到时间上限]
cause.preempted: [Preempted, 被抢占]
cause.hangup: [Terminal closed, 终端断开]
cause.killed: [Killed, 进程被杀]
cause.not_finite: [Stopped on NaN or Inf, 因 NaN 或 Inf 中止]
cause.exception: [Exception, 程序异常]

kind.loss_spike: [Loss spike, 损失突增]
kind.loss_divergence: [Loss diverging, 损失发散]
kind.loss_not_finite: [Loss is NaN or Inf, 损失为 NaN 或 Inf]
kind.loss_collapse: [Loss collapsed, 损失异常塌缩]
kind.gradient_explosion: [Gradient explosion, 梯度爆炸]
kind.gradient_vanishing: [Vanishing gradients, 梯度消失]
kind.overflow: [Repeated overflow, 持续溢出]
kind.loss_plateau: [Loss plateau, 损失不再下降]
kind.overfitting: [Overfitting, 过拟合]
kind.learning_rate: [Learning rate anomaly, 学习率异常]
kind.slowdown: [Slowdown, 训练变慢]
kind.loss_oscillation: [Loss oscillating, 损失震荡]
kind.frozen_weights: [Frozen weights, 权重不再更新]
kind.weight_growth: [Growing weights, 权重持续增大]
kind.out_of_bounds: [Outside your limits, 超出设定范围]

remedy.stalled:
  - If its processes are there, py-spy dump shows where each waits; if not, see the scheduler's record and dmesg. Then restart from the last checkpoint. If it did finish, training-exporter mark records that.
  - 进程还在时，用 py-spy dump 查看各进程停在何处；进程已退出时，查看调度记录和 dmesg。然后从最近的检查点重启。若任务其实已完成，可用 training-exporter mark 记录。
remedy.ended:
  - Check the scheduler's record of the job and dmesg for an out-of-memory kill.
  - 查看调度系统的作业记录，并用 dmesg 确认是否因内存不足被杀。
remedy.inactive:
  - Check whether the job is still there. Some scripts finish without saying so; training-exporter mark records how they ended.
  - 确认作业是否还在运行。有些脚本结束时不留标记，可用 training-exporter mark 记录其结果。
remedy.out_of_memory:
  - Lower the batch size per device and accumulate gradients instead, shorten sequences, or turn on activation checkpointing or sharding.
  - 减小单卡批大小并改用梯度累积，缩短序列长度，或开启激活重计算、参数分片。
remedy.host_out_of_memory:
  - Use fewer data loader workers, stream the data set instead of loading it, or ask the scheduler for more memory.
  - 减少数据加载进程，改为流式读取数据集，或向调度系统申请更多内存。
remedy.communication:
  - Find the rank that failed first, as the others only time out waiting for it. If there is none, test the network between the nodes.
  - 先找出最早出错的 rank，其余 rank 只是等待超时。若没有，请检查节点间的网络。
remedy.device_error:
  - Check dmesg for hardware faults and move to another card if there are any. A device-side assert is usually an index out of range.
  - 用 dmesg 检查硬件故障，如有则更换加速卡。设备端断言通常是索引越界。
remedy.disk_full:
  - Free space, keep fewer checkpoints, and check that the last one is whole before resuming.
  - 清理磁盘并减少保留的检查点；续训前确认最后一个检查点完整。
remedy.time_limit:
  - Resume from the last checkpoint. Ask for more time, or save just before the limit.
  - 从最近的检查点续训。申请更长的时限，或在到期前保存检查点。
remedy.preempted:
  - Resume from the last checkpoint. Saving more often and requeueing automatically make this cheap.
  - 从最近的检查点续训。更频繁地保存并自动重新排队可减少损失。
remedy.hangup:
  - Start the job under tmux, setsid or the scheduler. nohup alone does not protect torchrun.
  - 请在 tmux、setsid 或调度系统中启动任务；仅用 nohup 保护不了 torchrun。
remedy.killed:
  - Check dmesg for an out-of-memory kill and the scheduler's record for who ended it.
  - 用 dmesg 确认是否因内存不足被杀，并在调度记录中查看是谁终止了任务。
remedy.not_finite:
  - Resume from a checkpoint before the first NaN with a lower learning rate, gradient clipping, or bf16 in place of fp16.
  - 从首次出现 NaN 之前的检查点续训，并降低学习率、开启梯度裁剪，或用 bf16 代替 fp16。
remedy.exception:
  - Read the first traceback in the log, mend the fault and resume from the last checkpoint.
  - 查看日志中的第一个报错堆栈，修复后从最近的检查点续训。
remedy.loss_spike:
  - One that recovers is harmless. If they recur, look at the batches at those steps, clip gradients or lower the learning rate.
  - 能自行恢复的单次突增无妨。若反复出现，请检查对应步的数据，开启梯度裁剪或降低学习率。
remedy.short_warmup:
  - This came early, after a short warm-up ({steps} steps). Warm up for longer, or lower the peak learning rate.
  - 问题出现在训练初期，而预热很短（{steps} 步）。请延长预热，或降低峰值学习率。
remedy.no_warmup:
  - This came early, and the learning rate had no warm-up. Add one, or lower the peak learning rate.
  - 问题出现在训练初期，而学习率没有预热。请加入预热，或降低峰值学习率。
remedy.loss_divergence:
  - Go back to a checkpoint before the rise and lower the learning rate. Check whether the data changed there.
  - 回退到损失上升前的检查点并降低学习率，同时检查该处的数据是否有变化。
remedy.loss_not_finite:
  - Steps after a lasting NaN are wasted. Go back to an earlier checkpoint, lower the learning rate, prefer bf16, and look for batches with no labels.
  - 持续出现 NaN 后的训练都是浪费。请回退到更早的检查点，降低学习率，优先使用 bf16，并检查是否有不含标签的批次。
remedy.loss_collapse:
  - A loss near zero usually means labels that are all masked or leak into the input, or a NaN that the trainer logs as 0.
  - 损失接近零通常是标签全被屏蔽、标签泄漏到输入，或训练器把 NaN 记成了 0。
remedy.gradient_explosion:
  - Clip gradients, lower the learning rate, and look at the batches at those steps.
  - 开启梯度裁剪，降低学习率，并检查对应步的数据。
remedy.gradient_vanishing:
  - Check that parameters are trainable and the loss is attached to them, then initialisation and fp16 underflow.
  - 确认参数可训练且损失未与之断开，再检查初始化和 fp16 下溢。
remedy.overflow:
  - Steps that overflow are skipped. Use bf16, lower the learning rate, or compute the loss in fp32.
  - 溢出的步会被跳过。请改用 bf16、降低学习率，或用 fp32 计算损失。
remedy.loss_plateau:
  - Decay the learning rate, or stop if the result is good enough. If the loss never fell, check the labels and that weights update.
  - 衰减学习率；若结果已够好可提前停止。若损失从未下降，请检查标签以及权重是否在更新。
remedy.overfitting:
  - Keep the checkpoint with the best evaluation loss. Train for fewer epochs, add data or regularise more.
  - 保留验证损失最低的检查点。减少训练轮数、增加数据或加强正则化。
remedy.learning_rate:
  - Check the schedule's length against the planned steps, and that its state was restored on resuming.
  - 核对学习率调度的总步数与计划步数，并确认续训时恢复了调度器状态。
remedy.slowdown:
  - Look for a throttled or shared card, a slow rank, and a data loader or file system that cannot keep up.
  - 检查加速卡是否降频或被占用、是否有慢节点，以及数据加载或文件系统是否跟不上。
remedy.loss_oscillation:
  - Lower the learning rate, use larger batches, and check that the data is shuffled.
  - 降低学习率、增大批大小，并确认数据已打乱。
remedy.frozen_weights:
  - Unless they are frozen on purpose, check requires_grad and that the optimizer was given these parameters.
  - 若非有意冻结，请检查 requires_grad，并确认这些参数已交给优化器。
remedy.weight_growth:
  - Add weight decay or lower the learning rate before the values overflow.
  - 在数值溢出之前加入权重衰减或降低学习率。
remedy.out_of_bounds:
  - The value left the range set under detection.limits.
  - 该数值超出了 detection.limits 中设定的范围。
