"""Plain reads of /proc. The target of a link is never touched: it may be on a dead mount."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
_HOST_PID_NAMESPACE = "pid:[4026531836]"  # A constant of the kernel.
_FORKED_WITHOUT_EXEC = 0x40
_KERNEL_THREAD = 0x200000
_MOST_DESCRIPTORS = 2048
_CHUNK = 65536

JOB_ID_VARIABLES = ("TRAINING_JOB_ID", "SLURM_JOB_ID", "SLURM_JOBID", "PBS_JOBID", "LSB_JOBID")


@dataclass(frozen=True, slots=True)
class Stat:
    name: str
    state: str
    parent: int
    flags: int
    threads: int
    started: int  # Clock ticks since boot.
    resident_bytes: int

    @property
    def dead(self) -> bool:
        # A main thread that left before the others also shows as a zombie.
        return self.state in "ZX" and self.threads <= 1

    @property
    def forked(self) -> bool:
        return bool(self.flags & _FORKED_WITHOUT_EXEC)

    @property
    def kernel(self) -> bool:
        return bool(self.flags & _KERNEL_THREAD)


class ProcFs:
    """Apart from `stat` and `listing`, what cannot be read comes back empty."""

    def __init__(self, root: Path) -> None:
        self._root = str(root)

    def listing(self) -> dict[int, int]:
        """Each pid with the inode of its folder, which changes when the pid is reused."""
        with os.scandir(self._root) as entries:
            return {int(entry.name): entry.inode() for entry in entries if entry.name.isdigit()}

    def stat(self, pid: int) -> Stat | None:
        """None if there is no such process; OSError if we cannot tell."""
        try:
            head, _, tail = self._read(f"{pid}/stat").rpartition(b")")
        except (FileNotFoundError, ProcessLookupError):
            return None
        fields = tail.split(None, 22)
        try:
            return Stat(
                name=head.partition(b"(")[2].decode(errors="replace"),
                state=fields[0].decode(),
                parent=int(fields[1]),
                flags=int(fields[6]),
                threads=int(fields[17]),
                started=int(fields[19]),
                resident_bytes=int(fields[21]) * _PAGE_BYTES,
            )
        except (IndexError, ValueError) as error:
            raise OSError(f"cannot make sense of the stat file of process {pid}") from error

    def zombie_status(self, pid: int, started: int) -> int | None:
        """The wait status of a process that has died and whose parent has not yet asked."""
        fields = self.contents(f"{pid}/stat").rpartition(b")")[2].split()
        if len(fields) < 50 or fields[0] != b"Z" or int(fields[19]) != started:
            return None
        # Those who may not trace the process are shown 0.
        return int(fields[49]) or (0 if self.user_id(pid) == os.geteuid() else None)

    def arguments(self, pid: int) -> list[str]:
        return os.fsdecode(self.contents(f"{pid}/cmdline").rstrip(b"\0")).split("\0")

    def variable(self, pid: int, *names: str) -> str:
        """The first of these variables that is set. The rest of the environment is not kept."""
        environment = b"\0" + self.contents(f"{pid}/environ")
        for name in names:
            if found := re.search(b"\0" + name.encode() + b"=([^\0]{1,200})", environment):
                return found[1].decode(errors="replace")
        return ""

    def number(self, pid: int, name: str) -> int | None:
        value = self.variable(pid, name)
        return int(value) if value.isdecimal() else None

    def job_id(self, pid: int) -> str:
        if job_id := self.variable(pid, *JOB_ID_VARIABLES):
            return job_id
        # Unlike the environment, the control group is readable by every user.
        found = re.search(rb"slurm.*/job_(\d+)", self.contents(f"{pid}/cgroup"))
        return found[1].decode() if found else ""

    def user_id(self, pid: int) -> int | None:
        found = re.search(rb"^Uid:\s+(\d+)", self.contents(f"{pid}/status"), re.MULTILINE)
        return int(found[1]) if found else None

    def pid_in_container(self, pid: int) -> int | None:
        found = re.search(rb"\nNSpid:(?:\t\d+)+\t(\d+)", self.contents(f"{pid}/status"))
        return int(found[1]) if found else None

    def descriptors(self, pid: int) -> dict[int, str]:
        try:
            numbers = sorted(map(int, os.listdir(f"{self._root}/{pid}/fd")))
        except OSError:
            return {}
        return {number: self.link(f"{pid}/fd/{number}") for number in numbers[:_MOST_DESCRIPTORS]}

    def has_thread(self, pid: int, prefixes: tuple[bytes, ...]) -> bool:
        try:
            threads = os.listdir(f"{self._root}/{pid}/task")
        except OSError:
            return False
        return any(self.contents(f"{pid}/task/{one}/comm").startswith(prefixes) for one in threads)

    def refuses_us(self, pid: int) -> bool:
        """Whether we lack the right to see what a process has open."""
        try:
            os.readlink(f"{self._root}/{pid}/cwd")
        except OSError as error:
            return isinstance(error, PermissionError)
        return False

    def is_for_writing(self, pid: int, descriptor: int) -> bool:
        found = re.search(rb"flags:\s+([0-7]+)", self.contents(f"{pid}/fdinfo/{descriptor}"))
        return found is not None and int(found[1], 8) & 3 in (os.O_WRONLY, os.O_RDWR)

    def waits_for_events(self, pid: int) -> bool:
        """Whether its main thread sleeps in an event loop."""
        return self.contents(f"{pid}/wchan").startswith((b"ep_poll", b"do_epoll_wait"))

    def boot_id(self) -> str:
        return self.contents("sys/kernel/random/boot_id").decode(errors="replace").strip()

    def boot_time(self) -> float | None:
        found = re.search(rb"^btime (\d+)", self.contents("stat"), re.MULTILINE)
        return float(found[1]) if found else None

    def uptime_ticks(self) -> int:
        found = re.match(rb"\d+\.\d+", self.contents("uptime"))
        return round(float(found[0]) * TICKS_PER_SECOND) if found else 0

    def own_pid(self) -> int | None:
        name = self.link("self")
        return int(name) if name.isdigit() else None

    def pid_namespace(self) -> str:
        return self.link("self/ns/pid")

    def in_host_namespace(self) -> bool:
        return self.pid_namespace() in (_HOST_PID_NAMESPACE, "")

    def hides_processes(self) -> bool:
        return bool(re.search(rb" - proc .*hidepid=(?!0|off)", self.contents("self/mountinfo")))

    def path(self, name: str) -> str:
        return f"{self._root}/{name}"

    def link(self, name: str) -> str:
        try:
            return os.readlink(f"{self._root}/{name}")
        except OSError:
            return ""

    def contents(self, name: str) -> bytes:
        try:
            return self._read(name)
        except OSError:
            return b""

    def _read(self, name: str) -> bytes:
        descriptor = os.open(f"{self._root}/{name}", os.O_RDONLY)
        try:
            return b"".join(iter(lambda: os.read(descriptor, _CHUNK), b""))
        finally:
            os.close(descriptor)
