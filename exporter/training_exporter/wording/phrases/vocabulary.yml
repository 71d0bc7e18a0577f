# The words of core/vocabulary.py. Kinds of incident are in incidents.yml.

# remedy, silence: in the report.
# afterwards: in chat, when an alert ends and leaves its run in this state.
state.starting:
  name: [starting, 启动中]
  afterwards: [The run is starting again., 任务正在重新启动。]
state.running:
  name: [running, 运行中]
  afterwards: [The run is taking steps., 任务正在继续训练。]
state.stalled:
  name: [stalled, 停滞]
  silence:
    - "No progress for {time}: it hung, died, or ended without saying so"
    - 已 {time}没有进展：可能卡住、被终止，或结束时未留标记
  remedy:
    - If its processes are there, py-spy dump shows where each waits; if not, see the scheduler's record and dmesg. Then restart from the last checkpoint. If it did finish, training-exporter mark records that.
    - 进程还在时，用 py-spy dump 查看各进程停在何处；进程已退出时，查看调度记录和 dmesg。然后从最近的检查点重启。若任务其实已完成，可用 training-exporter mark 记录。
state.crashed:
  name: [crashed, 崩溃]
state.ended:
  name: [ended, 已退出]
  silence: ["Its process went {time} ago and nothing says why", "进程已在 {time}前退出，原因不明"]
  remedy:
    - Check the scheduler's record of the job and dmesg for an out-of-memory kill.
    - 查看调度系统的作业记录，并用 dmesg 确认是否因内存不足被杀。
state.finished:
  name: [finished, 已完成]
state.cancelled:
  name: [cancelled, 已取消]
  afterwards: [The run was cancelled., 任务已被取消。]
state.inactive:
  name: [inactive, 不活跃]
  afterwards: [The run went quiet and is no longer watched., 任务长时间没有输出，已不再监控。]
  silence:
    - Silent for {time}; it may have ended without saying so
    - 已 {time}没有输出，可能已结束但未留标记
  remedy:
    - Check whether the job is still there. Some scripts finish without saying so; training-exporter mark records how they ended.
    - 确认作业是否还在运行。有些脚本结束时不留标记，可用 training-exporter mark 记录其结果。

# Why a run is in its state.
reason.marked_exit: [Its script recorded its exit code., 脚本记录了退出码。]
reason.exit_status: [Its exit status says so., 依据进程的退出状态。]
reason.system_record: [The kernel or the scheduler recorded how it ended., 内核或调度系统记录了它的结束原因。]
reason.terminated: [It was stopped by SIGTERM., 任务被 SIGTERM 信号终止。]
reason.no_heartbeat: [The heartbeat of one of its nodes stopped., 任务某个节点的心跳已停止。]
reason.awaiting_restart:
  - It failed or was requeued, and is to be started again.
  - 任务失败或被重新排队，正在等待再次启动。
reason.crash_left_to_run:
  - It failed, and training-exporter run is about to restart or stop it.
  - 任务失败，training-exporter run 即将重启或终止它。
reason.stall_left_to_run:
  - It stalled, and training-exporter run is about to restart or stop it.
  - 任务停滞，training-exporter run 即将重启或终止它。
reason.stopped_by_run:
  - training-exporter run stopped it, as it was asked to.
  - training-exporter run 已按要求终止任务。
reason.fatal_error:
  - It reported a fatal error, and no step followed.
  - 任务报告了致命错误，此后步数没有再增加。
reason.cancelled: [It was interrupted or cancelled., 任务被手动中断或取消。]
reason.finished: [Its files say that training ended., 任务的文件表明训练已结束。]
reason.last_step_and_gone:
  - It reached its last step, and its process is gone.
  - 已到达最后一步，进程已退出。
reason.only_evaluated: ["It only evaluated, and its process is gone.", 任务只做了评估，进程已退出。]
reason.gone: ["Its process is gone, and nothing says why.", 进程已退出，原因不明。]
reason.no_step_yet:
  - It has written output, but no training step yet.
  - 已有输出，但还没有开始第一步。
reason.steps_advance: [Its steps advance., 步数在持续增加。]
reason.log_grows: [Its log grows., 日志在持续增长。]
reason.last_step_and_quiet:
  - It reached its last step and went quiet.
  - 已到达最后一步，此后没有输出。
reason.no_progress:
  - No progress for longer than its threshold of {threshold}.
  - 没有进展的时间超过了阈值（{threshold}）。
reason.superseded: [A later launch took its place., 已被之后的一次启动取代。]
reason.told_by_lead:
  - It shows no steps now. Its process also wrote another run, which has the job's state.
  - 目前没有新的步数。同一进程还写了另一个训练任务，作业的状态以那个为准。
reason.cell_ended: [The notebook cell that ran it has ended., 运行它的 Notebook 单元格已结束。]
reason.silent_before_us:
  - It has been silent since before we first saw it.
  - 在开始监控之前就已没有输出。
reason.silent_for_long: [It has been silent for a long time., 已长时间没有输出。]

# clause: in chat and mail. short: for a narrow dashboard column, in English. remedy: in the report.
cause.out_of_memory:
  name: [Out of device memory, 显存不足]
  short: Out of memory
  clause: [out of memory on the device, 显存不足]
  remedy:
    - Lower the batch size per device and accumulate gradients instead, shorten sequences, or turn on activation checkpointing or sharding.
    - 减小单卡批大小并改用梯度累积，缩短序列长度，或开启激活重计算、参数分片。
cause.host_out_of_memory:
  name: [Out of host memory, 主机内存不足]
  short: Host memory
  clause: [out of memory on the host, 主机内存不足]
  remedy:
    - Use fewer data loader workers, stream the data set instead of loading it, or ask the scheduler for more memory.
    - 减少数据加载进程，改为流式读取数据集，或向调度系统申请更多内存。
cause.communication:
  name: [Communication failure, 通信故障]
  short: Communication
  clause: [communication between ranks failed, 集合通信失败]
  remedy:
    - Find the rank that failed first, as the others only time out waiting for it. If there is none, test the network between the nodes.
    - 先找出最早出错的 rank，其余 rank 只是等待超时。若没有，请检查节点间的网络。
cause.device_error:
  name: [Device error, 加速卡错误]
  clause: [device error, 设备错误]
  remedy:
    - Check dmesg for hardware faults and move to another card if there are any. A device-side assert is usually an index out of range.
    - 用 dmesg 检查硬件故障，如有则更换加速卡。设备端断言通常是索引越界。
cause.disk_full:
  name: [Disk full, 磁盘已满]
  clause: [disk full, 磁盘已满]
  remedy:
    - Free space, keep fewer checkpoints, and check that the last one is whole before resuming.
    - 清理磁盘并减少保留的检查点；续训前确认最后一个检查点完整。
cause.time_limit:
  name: [Time limit reached, 超出时限]
  short: Time limit
  clause: [time limit reached, 超过作业时限]
  remedy:
    - Resume from the last checkpoint. Ask for more time, or save just before the limit.
    - 从最近的检查点续训。申请更长的时限，或在到期前保存检查点。
cause.preempted:
  name: [Preempted, 被抢占]
  clause: [preempted, 被抢占]
  remedy:
    - Resume from the last checkpoint. Saving more often and requeueing automatically make this cheap.
    - 从最近的检查点续训。更频繁地保存并自动重新排队可减少损失。
cause.hangup:
  name: [Terminal closed, 终端断开]
  clause: [its terminal was closed, 终端已断开]
  remedy:
    - Start the job under tmux, setsid or the scheduler. nohup alone does not protect torchrun.
    - 请在 tmux、setsid 或调度系统中启动任务；仅用 nohup 保护不了 torchrun。
cause.killed:
  name: [Killed, 被终止]
  clause: [killed, 进程被杀死]
  remedy:
    - Check dmesg for an out-of-memory kill and the scheduler's record for who ended it.
    - 用 dmesg 确认是否因内存不足被杀，并在调度记录中查看是谁终止了任务。
cause.node_lost:
  name: [Node lost, 节点失联]
  short: Node lost
  clause: [its node stopped answering, 节点失联]
  remedy:
    - Check whether the node is up and can reach the shared disk, then resume from the last checkpoint, on another node if need be.
    - 确认节点是否在线、能否访问共享存储，然后从最近的检查点恢复，必要时更换节点。
cause.not_finite:
  name: [NaN or infinity, 出现 NaN 或无穷大]
  clause: [NaN or infinite values, 出现 NaN 或无穷大]
  remedy:
    - Resume from a checkpoint before the first NaN with a lower learning rate, gradient clipping, or bf16 in place of fp16.
    - 从首次出现 NaN 之前的检查点续训，并降低学习率、开启梯度裁剪，或用 bf16 代替 fp16。
cause.diverged:
  name: [Loss diverged, 损失发散]
  clause: [the loss diverged, 损失发散]
  remedy:
    - Resume from a checkpoint before the loss rose, with a lower learning rate or without the data of those steps.
    - 从损失上升之前的检查点续训，并降低学习率或跳过这些步的数据。
cause.stalled:
  name: [Stalled, 停滞]
  clause: [it made no progress, 任务没有进展]
  remedy:
    - The diagnosis file in the run's folder shows where each rank was. Mend that, and resume from the last checkpoint.
    - 任务目录中的诊断文件记录了各 rank 停在何处。修复后从最近的检查点续训。
cause.exception:
  name: [Exception, 程序异常]
  clause: [exception, 程序异常]
  remedy:
    - Read the first traceback in the log, mend the fault and resume from the last checkpoint.
    - 查看日志中的第一个报错堆栈，修复后从最近的检查点续训。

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

# What a suspect rank is doing, after its name.
suspect.stopped: [is stopped, 已被暂停]
suspect.gone: [is gone, 已消失]
suspect.loading: [is loading data, 正在加载数据]
suspect.saving: [is saving, 正在保存]
suspect.computing: [is in its own code, 停在自己的代码中]
suspect.mismatch: [is in a different collective, 处于不同的集合通信操作中]
suspect.failed: [failed first, 最先失败]
suspect.behind: [is behind the others, 落后于其他 rank]
suspect.slow: [is slower than the others, 比其他 rank 慢]
