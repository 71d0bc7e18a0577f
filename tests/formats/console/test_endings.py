"""How a job ended."""

import pytest

from tests.support.console import bar, read
from tests.support.console_logs import child_failed, steps, traceback
from training_exporter.core import observations as said

RUNNING = steps(10, 50)
OOM = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB"
PEER_GONE = "RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer [10.0.0.2]:80"
WATCHDOG = "[E ProcessGroupNCCL.cpp:563] [Rank 0] Watchdog caught collective operation timeout\n"
SLURM = "slurmstepd: error: *** JOB 42 ON gpu7 CANCELLED AT 2026-03-02T09:00:00 {}***\n"
SIGNALLED = (
    "torch.distributed.elastic.multiprocessing.api.SignalException: Process 7 got signal: {}"
)
DURING = "\nDuring handling of the above exception, another exception occurred:\n\n"


@pytest.mark.parametrize(
    ("exception", "outcome"),
    [
        (OOM, "out_of_memory"),
        ("RuntimeError: NPU out of memory. Tried to allocate 9.00 MiB", "out_of_memory"),
        ("RuntimeError: CUDA error: out of memory", "out_of_memory"),
        ("RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling", "out_of_memory"),
        (
            "jaxlib.xla_extension.XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory",
            "out_of_memory",
        ),
        ("RuntimeError: Launch failed\nEL0004: Failed to allocate memory.", "out_of_memory"),
        ("MemoryError", "host_out_of_memory"),
        ("OSError: [Errno 12] Cannot allocate memory", "host_out_of_memory"),
        (
            "RuntimeError: DataLoader worker (pid 3) is killed by signal: Bus error.",
            "host_out_of_memory",
        ),
        ("RuntimeError: DataLoader worker (pid 3) is killed by signal: Killed.", "killed"),
        (
            "torch.distributed.DistBackendError: NCCL error in: x, unhandled cuda error",
            "communication",
        ),
        ("RuntimeError: HCCL error in: ProcessGroupHCCL.cpp:64", "communication"),
        ("RuntimeError: CUDA error: uncorrectable ECC error encountered", "device_error"),
        ("RuntimeError: ACL stream synchronize failed, error code:507011", "device_error"),
        ("RuntimeError: Launch kernel failed\nE39999: Inner Error!", "device_error"),
        (
            "RuntimeError: Sync stream failed\nEI0002: The wait of the Notify times out",
            "communication",
        ),
        ("OSError: [Errno 122] Disk quota exceeded", "disk_full"),
        ("ValueError: Loss is NaN at step 60, loss=nan", "not_finite"),
        ("Exception: Current loss scale already at minimum - cannot decrease", "not_finite"),
        ("ImportError: libnccl.so.2: cannot open shared object file", "exception"),
        ("FileNotFoundError: No such file: '/data/nan/info.json'", "exception"),
        ("StopIteration", "exception"),
        ("KeyError: 'nccl'", "exception"),
        ("FileNotFoundError: No such file: '/data/gloo/a.bin'", "exception"),
        ("AttributeError: module 'numpy' has no attribute 'Inf'", "exception"),
        ("RuntimeError: NCCL error in: x\nCuda failure 2 'out of memory'", "out_of_memory"),
        (
            "RuntimeError: unable to write to file </torch_1_2>: No space left on device (28)",
            "host_out_of_memory",
        ),
        ("OSError: [WinError 1455] The paging file is too small", "host_out_of_memory"),
        ("RuntimeError: [enforce fail at container.cc:603] . unexpected pos 9 vs 4", "disk_full"),
        ("RuntimeError: Triton Error [CUDA]: an illegal memory access", "device_error"),
        ("hub.errors.OfflineModeIsEnabled: no network", "exception"),
        ("KeyboardInterrupt", "cancelled"),
        (SIGNALLED.format(2), "cancelled"),
        (SIGNALLED.format(1), "hangup"),
        (SIGNALLED.format(15), "killed"),
    ],
)
@pytest.mark.parametrize("prefix", ["", "[rank3]: ", "2: ", "\x1b[36m(Worker pid=9)\x1b[0m "])
def test_exception(exception, outcome, prefix):
    log = read(RUNNING + traceback(exception, prefix))
    assert (log.outcome, log.step) == (outcome, 50)
    assert log.ending.message == exception.splitlines()[-1]


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        (SLURM.format("DUE TO TIME LIMIT "), "time_limit"),
        (SLURM.format("DUE TO PREEMPTION "), "preempted"),
        (SLURM.format(""), "cancelled"),
        ("slurmstepd: error: Detected 1 oom_kill event in StepId=42.0.\n", "host_out_of_memory"),
        ("run.sh: line 9:  4242 Killed                  python train.py\n", "killed"),
        ("run.sh: 行 9: 4242 已杀死               python train.py\n", "killed"),
        ("Segmentation fault (core dumped)\n", "killed"),
        ("Killed: 9\n", "killed"),
        ("Command terminated by signal 9\n", "killed"),
        ("*** SIGSEGV (@0x8) received by PID 77 (TID 0x7f) ***\n", "killed"),
        ("job.service: Main process exited, code=killed, status=9/KILL\n", "killed"),
        ("job.service: Main process exited, code=exited, status=1/FAILURE\n", "exception"),
        ("job.service: Failed with result 'oom-kill'.\n", "host_out_of_memory"),
        ("Process finished with exit code 1\n", "exception"),
        ("forrtl: error (200): program aborting due to control-C event\n", "cancelled"),
        ("Training complete - starting the test\n", "finished"),
        ("Early stopping after 5 epochs without improvement\n", "finished"),
        ("EarlyStopping: stopping at epoch 4\n", "finished"),
        ("Stopping training as max_steps is reached\n", "finished"),
        ("All done! Bye\n", "finished"),
        ("All runs completed\n", "finished"),
        ("[1]+  Hangup                  python train.py\n", "hangup"),
        ("api.py:704] Received Signals.SIGINT death signal, shutting down workers\n", "cancelled"),
        ("Detected KeyboardInterrupt, attempting graceful shutdown ...\n", "cancelled"),
        (WATCHDOG, "communication"),
        ("Memory access fault by GPU node-2 on address 0x7f.\n", "device_error"),
        ("terminate called\n  what():  CUDA error: an illegal memory access\n", "device_error"),
        ("Loss is nan, stopping training\n", "not_finite"),
        ("NaN or Inf found in loss. Aborting.\n", "not_finite"),
        ("NaN values in the gradients, stopping\n", "not_finite"),
        ("train.py: error: unrecognized arguments: --fast\n", "exception"),
        ("[launch.py:321] ['python', 'train.py'] exits with return code = -9\n", "killed"),
        (child_failed(-9), "killed"),
        (OOM + "\n", "out_of_memory"),
        ("Training completed.\n", "finished"),
        ("2026-03-02 09:00:00 - INFO - Finished Training\n", "finished"),
        ("Training complete in 3m 4s\n", "finished"),
        ("训练完成！\n", "finished"),
        ("[after training is done] datetime: 2026-03-02 09:00:00\n", "finished"),
        ("[titan] 2026-03-02 09:00:00,000 - root - INFO - Training completed\n", "finished"),
        ("(TaskRunner pid=7) 'Final validation metrics: None'\n", "finished"),
        ("[launch.py:348:main] Process 77 exits successfully.\n", "finished"),
    ],
)
def test_single_line(text, outcome):
    assert read(RUNNING + text).outcome == outcome


@pytest.mark.parametrize(
    "text",
    [
        "Exception ignored in: <function _Iter.__del__>\n" + traceback("AssertionError: x"),
        "--- Logging error ---\n" + traceback("OSError: x") + DURING + traceback("TypeError: y"),
        "Exception in thread Thread-3:\n" + traceback("ConnectionError: upload failed"),
        traceback("RuntimeError: no compiler", prefix="[rank0]:W0302 09:00:00.1 dynamo.py:9] "),
        "WARNING: RuntimeError: CUDA out of memory, retrying with a smaller batch\n",
        "RuntimeError: CUDA out of memory. Skipping this batch\n",
        "gpu7:42:42 [0] NCCL WARN Connect failed: Connection reset by peer\n",
        "  error_if_nonfinite ........ False\nmean absolute error: 0.3\n",
        "User: why do I get this?\nValueError: invalid literal\nThe dragon was Killed\n",
        "Epoch 3: training finished\n第3轮训练结束\nWaiting until training is done\n",
        traceback("ValueError: bad sample") + steps(60, 60),
        'Stack:\n  File "run.py", line 3, in log\n' + steps(60, 70) + "ValueError: quoted\nok\n",
    ],
)
def test_harmless(text):
    assert read(RUNNING + text).ending is None


@pytest.mark.parametrize(
    ("text", "outcome", "word"),
    [
        (
            traceback("KeyError: 'x'", "[rank1]: ")
            + traceback(PEER_GONE, "[rank0]: ")
            + child_failed(),
            "exception",
            "KeyError",
        ),
        (
            traceback(PEER_GONE, "[rank0]: ") + traceback(OOM, "[rank1]: ") + child_failed(),
            "out_of_memory",
            "CUDA",
        ),
        (traceback(PEER_GONE, "[rank0]: ") + child_failed(-9), "killed", "-9"),
        (
            traceback(OOM, "[rank1]: ") + WATCHDOG + SLURM.format("DUE TO TIME LIMIT "),
            "out_of_memory",
            "CUDA",
        ),
        (WATCHDOG + child_failed(-6), "communication", "Watchdog"),
        (
            traceback(OOM, outermost="step") + DURING + traceback("TypeError: x") + child_failed(),
            "out_of_memory",
            "CUDA",
        ),
        (
            traceback("KeyError: 'x'", outermost="get") + DURING + traceback("ValueError: y"),
            "exception",
            "ValueError",
        ),
        (traceback("ImportError: no apex") + traceback("ValueError: y"), "exception", "ValueError"),
        (traceback("ImportError: no apex") + WATCHDOG, "communication", "Watchdog"),
        (
            traceback(OOM, outermost="probe") + traceback("OSError: No space left on device"),
            "disk_full",
            "space",
        ),
        (
            traceback(SIGNALLED.format(15)) + SLURM.format("DUE TO TIME LIMIT "),
            "time_limit",
            "JOB 42",
        ),
        (SLURM.format("") + traceback(PEER_GONE) + child_failed(-15), "cancelled", "JOB 42"),
        (
            traceback("KeyboardInterrupt", "[rank0]: ") + traceback("OSError: x", "[rank1]: "),
            "cancelled",
            "Keyboard",
        ),
        (
            child_failed(-9) + "srun: error: gpu7: task 0: Out Of Memory\n",
            "host_out_of_memory",
            "Out Of",
        ),
        (traceback(OOM) + "Training finished\n", "out_of_memory", "CUDA"),
        (
            "Training finished\n" + traceback(PEER_GONE) + WATCHDOG + child_failed(-11),
            "finished",
            "finished",
        ),
        ("Training finished\nSegmentation fault (core dumped)\n", "finished", "finished"),
        (
            "Training finished\n" + traceback("OSError: No space left on device"),
            "disk_full",
            "space",
        ),
    ],
    ids=lambda value: value[:12],
)
def test_the_real_cause_wins(text, outcome, word):
    log = read(RUNNING + text)
    assert (log.outcome, log.ending.secondary) == (outcome, False)
    assert word in log.ending.message


@pytest.mark.parametrize("text", [traceback(PEER_GONE) + child_failed(), child_failed()])
def test_echoes_alone_are_secondary(text):
    log = read(text)
    assert (log.ending.secondary, log.framework) == (True, "")


def test_the_closing_draw_of_a_fast_bar_does_not_withdraw_the_crash():
    crash = bar(30, 90, rate="40.00it/s") + traceback("ValueError: x")
    closed = read(crash + bar(33, 90, rate="20.00it/s") + "\n")
    assert (closed.step, closed.outcome) == (33, "exception")
    assert read(crash + bar(33, 90, rate="40.00it/s") + bar(70, 90)).ending is None


def test_a_relaunch_that_dies_before_its_first_step():
    log = read(RUNNING + "Training finished\nnohup: ignoring input\n" + traceback(OOM))
    assert (log.launches, log.outcome) == (1, "out_of_memory")


def test_values_come_before_the_ending_that_follows_them():
    kinds = [type(each) for each in read(RUNNING + traceback(OOM)).observations]
    assert kinds[-3:] == [said.Scalars, said.Progress, said.Ending]


def test_the_message_holds_no_secret():
    ending = read(traceback("OSError: 401 for https://hub.test/m?access_token=abc123")).ending
    assert ending.message.endswith("access_token=***")


@pytest.mark.parametrize("spell", [str, str.upper, str.lower])
@pytest.mark.parametrize(
    ("line", "outcome"),
    [
        ("CUDA out of memory. Tried to allocate 2.00 GiB", "out_of_memory"),
        ("2026-03-02 09:00:00 - ERROR - Training failed: CUDA out of memory.", "out_of_memory"),
        ("[ERROR] RuntimeError: NPU out of memory", "out_of_memory"),
        ("Error during training: [Errno 28] No space left on device", "disk_full"),
        ("Training failed with exit code 1", "exception"),
        ("训练失败：形状不匹配", "exception"),
        ("zsh: killed     python train.py", "killed"),
        ("mpirun noticed that process rank 1 on node a exited on signal 9 (Killed).", "killed"),
        ("Training interrupted by user", "cancelled"),
        ("Early stopping", "finished"),
        ("Early stopping triggered after 12 epochs. Best loss: 0.3", "finished"),
        ("Training time 1:02:03", "finished"),
        ("WARNING CUDA out of memory. Tried to allocate 2.00 GiB", None),
        ("Error during training: CUDA out of memory, skipping the batch", None),
        ("Training failed: 0", None),
        ("Early stopping counter: 1/5", None),
        ("Early stopping: True", None),
        ("Early stopping after 10 epochs without improvement is on", None),
    ],
)
def test_endings_in_the_words_of_a_script_or_shell(line, outcome, spell):
    assert read(RUNNING, spell(line) + "\n").outcome == outcome


def test_a_reported_error_gives_way_to_steps_and_to_a_traceback():
    assert read(RUNNING, "Training failed: bad batch\n", steps(60, 80)).outcome is None
    assert read(RUNNING, "Training failed!\n", traceback(OOM)).outcome == "out_of_memory"
    assert read(RUNNING, traceback(OOM), "Training failed!\n").outcome == "out_of_memory"


def test_a_reported_error_does_not_make_a_log_a_training_job():
    assert read("ERROR request 7: CUDA out of memory\n").framework is None


@pytest.mark.parametrize(
    ("prefix", "rank"),
    [
        ("[rank3]: ", 3),
        ("[rank0]: ", 0),
        ("[default1]:[rank9]: ", 9),
        ("1: [rank12]: ", 12),
        ("[1,5]<stderr>:", 5),
        ("[default1]:", None),
        ("(Worker pid=812) ", None),
        ("", None),
    ],
)
def test_an_ending_keeps_the_rank_that_its_prefix_names(prefix, rank):
    echo = traceback("RuntimeError: gloo: Connection closed by peer", "[rank7]: ")
    log = read(steps(10, 30) + traceback("ValueError: bad", prefix) + echo + child_failed())
    assert (log.ending.message, log.ending.rank) == ("ValueError: bad", rank)


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ("ValueError: expected 3 channels\n\n", "exception"),
        ("ERROR:root:RuntimeError: loss is NaN", "not_finite"),
        ("2026-03-02 09:00:00,000 - ERROR - KeyError: 'mask'\n", "exception"),
        ("ValueError: expected 3 channels\nmoving on\n", None),
        ("ValueError: a\n" + steps(60, 60) + "ValueError: b\n", None),
        ("ValueError: bad sample, skipping it\n", None),
        ("ConnectionError: the tracker is away\n", None),
        ("INFO - ValueError: expected 3 channels\n", None),
        ("Training finished\nValueError: nothing to plot\n", "finished"),
        ("MeanSquaredError: 0.25\n", None),
    ],
)
def test_an_exception_without_a_traceback_counts_only_as_the_last_line(text, outcome):
    assert read(RUNNING + text).outcome == outcome
