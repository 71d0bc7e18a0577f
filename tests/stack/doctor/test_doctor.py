import os
import shutil
import subprocess
import sys
import threading

import pytest

from tests.support.fake_proc import FakeProc
from tests.support.real_processes import PYTHON, pid_of, shell_job, write_run
from tests.support.servers import COMMAND, environment
from training_exporter.config.devices import CardSettings
from training_exporter.core.cards import Card
from training_exporter.machine.cards.probe import Answer, Outcome
from training_exporter.stack.doctor.cards import card_checks
from training_exporter.stack.doctor.checks import Check, Level, within
from training_exporter.stack.doctor.machine import inotify_checks, process_checks, state_checks


def doctor(folder, *arguments):
    return subprocess.run(
        [*COMMAND, "doctor", *arguments],
        env=environment(folder),
        cwd=folder,
        capture_output=True,
        text=True,
        check=False,
    )


def test_it_shows_cards_runs_and_the_join(machine, tmp_path):
    machine.install("nvidia")
    with shell_job(tmp_path, f"{PYTHON} torchrun"):
        write_run(tmp_path / "runs/微调", pid_of(tmp_path, "rank0"))
        write_run(tmp_path / "runs/far\x1b[2J", 77, host="another-node")
        machine.set(pid=pid_of(tmp_path, "rank1"), processes=1, remap_failed=1)
        result = doctor(tmp_path, "runs")
    assert (result.returncode, result.stderr) == (0, "")
    assert "nvidia 1: Fake H100, 59.0 of 80.0 GiB used, 0 processes; it reports a" in result.stdout
    assert "runs: 2 runs (2 running)" in result.stdout
    [joined] = [line for line in result.stdout.splitlines() if "微调 (running)" in line]
    assert f"pid {pid_of(tmp_path, 'rank0')} " in joined
    assert "7 processes in all" in joined
    assert joined.endswith("on nvidia 0")
    assert "far\\x1b[2J (running): no process found" in result.stdout
    assert "written on another-node" in result.stdout


def test_a_job_that_has_printed_nothing_yet_is_named_with_the_remedy(tmp_path):
    (tmp_path / "runs").mkdir()
    shutil.copy(sys.executable, tmp_path / "libtorch.so")
    load = "import mmap; f = open('libtorch.so'); m = mmap.mmap(f.fileno(), 0, 2, 1)"
    job = f"{load}; print('step 1 loss 2.0'); exec(open('train.py').read())"
    with shell_job(tmp_path, f'env -i {PYTHON} -c "{job}" job > runs/nohup.out'):
        pid_of(tmp_path, "job")
        result = doctor(tmp_path, "runs", "--devices", "none")
    assert "nohup.out: its process has printed no step" in result.stdout
    assert "python -u" in result.stdout


def test_no_card_is_not_a_failure(machine, tmp_path):
    machine.install("nvidia")
    machine.set(cards=0)
    result = doctor(tmp_path, "--devices", "nvidia")
    assert result.returncode == 0
    assert "nvidia: no cards; NVML lists no card" in result.stdout


def test_each_problem_comes_with_a_remedy_and_a_hung_driver_is_not_waited_for(machine, tmp_path):
    machine.install("nvidia")
    machine.set(hang=1)
    (tmp_path / "config.yml").write_text("devices: {timeout: 0.2s}\n")
    (tmp_path / "empty").mkdir()
    result = doctor(tmp_path, "absent", "empty", "--config", "config.yml", "--devices", "nvidia")
    assert result.returncode == 1
    for words in ("did not answer", "devices.timeout", "absent does not exist", "holds no run"):
        assert words in result.stdout


def test_error_8020_is_explained(machine, tmp_path):
    machine.install("ascend")
    machine.set(dcmi_init=-8020)
    machine.install_tool("npu-smi", "echo 'the device is used. ret is -8020'")
    result = doctor(tmp_path, "--devices", "ascend")
    assert "-8020 (another container holds the cards)" in result.stdout
    assert "privileged container" in result.stdout


def test_a_bad_vendor_is_one_line(tmp_path):
    result = doctor(tmp_path, "--devices", "intel")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)


def test_obstacles_to_the_join_are_named(tmp_path, monkeypatch):
    proc = FakeProc(tmp_path)
    assert [check.level for check in process_checks(proc.path, [])] == [Level.OK]
    proc.enter_namespace(4026532999)
    proc.write("self/mountinfo", "26 32 0:24 / /proc rw - proc proc rw,hidepid=2\n")
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    namespace, hidden, unseen = process_checks(proc.path, [Card("amd", "0", processes={9: 1})])
    assert "--pid host" in namespace.remedy
    assert "hidepid" in hidden.text
    assert unseen.text.startswith("1 process on the cards")


def test_the_state_folder_and_the_watch_limit(tmp_path):
    proc = FakeProc(tmp_path)
    proc.write("sys/fs/inotify/max_user_watches", "100\n")
    [watches] = inotify_checks(proc.path)
    assert watches.remedy == "sysctl fs.inotify.max_user_watches=524288"
    assert state_checks(tmp_path / "new" / "state")[0].level is Level.OK
    assert state_checks(proc.path / "uptime" / "state")[0].level is Level.WARNING
    assert not (tmp_path / "new").exists()


def test_a_check_that_never_returns_is_given_up_on():
    late, mount_is_back = Check(Level.PROBLEM, "late"), threading.Event()
    assert within(0.01, mount_is_back.wait, late) == [late]
    mount_is_back.set()
    with pytest.raises(ZeroDivisionError):
        within(60, lambda: 1 / 0, late)


def test_a_vendor_without_advice_of_its_own_gets_the_general_one():
    (check,) = card_checks({"new": Answer(Outcome.NOT_INSTALLED, "no library")}, CardSettings())
    assert check.text == "new: no cards; no library"
    assert "Install the driver" in check.remedy


def test_doctor_says_how_to_permit_stacks(tmp_path):
    proc = FakeProc(tmp_path)
    proc.write("sys/kernel/yama/ptrace_scope", "1\n")
    _, barred = process_checks(proc.path, [])
    assert "CAP_SYS_PTRACE" in barred.remedy
    assert "ptrace_scope=0" in barred.remedy
    proc.write("self/status", "Name:\tpython\nCapEff:\t0000000000080000\n")
    assert [check.level for check in process_checks(proc.path, [])] == [Level.OK]
