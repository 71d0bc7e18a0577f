"""Two real processes that look like torchrun's ranks, and run whatever they are told to."""

_RANK = """
import os, sys
for line in sys.stdin:
    exec(eval(line))
    sys.stdout.flush()
    os.write(int(sys.argv[1]), b".")
"""
_JOIN_GROUP = """
import threading
thread = threading.Thread(target=threading.Event().wait, daemon=True)
thread.start()
with open(f"/proc/self/task/{thread.native_id}/comm", "w") as name:
    name.write("pt_gloo_runloop")
"""


class Ranks:
    """`launcher` is a script of `tests.support.scripts` that has loaded the framework."""

    def __init__(self, launcher, scratch, attempt, max_restarts, has_group=True, arguments=()):
        self._launcher, self._arguments = launcher, arguments
        if not attempt:  # The pipe is in their arguments, which are the same at each attempt.
            launcher.do("import subprocess; answers, answer = os.pipe()")
        launcher.do("ranks = []")
        variables = {
            "WORLD_SIZE": "2",
            "TORCHELASTIC_RESTART_COUNT": str(attempt),
            "TORCHELASTIC_MAX_RESTARTS": str(max_restarts),
        }
        self.pids = [
            self._start(rank, {**variables, "RANK": str(rank)}, scratch, has_group)
            for rank in (0, 1)
        ]

    def tell(self, rank, code):
        line = f"{code!r}\n".encode()
        self._launcher.do(f"os.write(ranks[{rank}].stdin.fileno(), {line!r}); os.read(answers, 1)")

    def fail_second(self):
        self._launcher.do("ranks[1].communicate(b'\"os._exit(1)\"')")

    def terminate_first(self):
        self._launcher.do("ranks[0].terminate(); ranks[0].wait()")

    def finish(self):
        self._launcher.do("[rank.communicate() for rank in ranks]")

    def _start(self, rank, variables, scratch, has_group):
        command = f"[sys.executable, '-Sc', {_RANK!r}, str(answer), *{self._arguments!r}]"
        options = f"stdin=subprocess.PIPE, env={variables!r}, pass_fds=[answer]"
        self._launcher.do(f"ranks.append(subprocess.Popen({command}, {options}))")
        library, note = str(scratch / "libtorch.so"), scratch / "pid"
        self.tell(rank, f"import mmap; f = open({library!r}); m = mmap.mmap(f.fileno(), 0, 2, 1)")
        self.tell(rank, _JOIN_GROUP if has_group else "")
        self.tell(rank, f"open({str(note)!r}, 'w').write(str(os.getpid()))")
        return int(note.read_text())
