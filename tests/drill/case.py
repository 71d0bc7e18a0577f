"""What a case is made of."""

import re
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Message:
    """One message that the team should get."""

    alert: str
    severity: str
    says: tuple = ()  # Patterns, each of which is found in its text.
    never_says: tuple = ()
    cause: str | None = None
    status: str = "firing"
    within: float | None = None  # Seconds after what was last done to the job.

    def __str__(self):
        words = [self.alert, self.status, self.severity, self.cause]
        words += [f"/{pattern}/" for pattern in self.says]
        words += [f"not /{pattern}/" for pattern in self.never_says]
        return " ".join(filter(None, words))

    def faults_of(self, received):
        """Of a message that has this alert and status."""
        labels = {"severity": self.severity, "cause": self.cause}
        for name, value in labels.items():
            if value and received.labels.get(name) != value:
                yield f"its {name} is {received.labels.get(name)}, not {value}"
        # A case's name is in the run's name and in paths, and must not pass for the wording.
        text = received.text.replace(received.folder, "RUN")
        yield from (f"it lacks /{one}/" for one in self.says if not re.search(one, text, re.I))
        yield from (f"it says /{one}/" for one in self.never_says if re.search(one, text, re.I))


class Outcome:
    """The run's last state, or None for no run, and the whole list of its messages."""

    def __init__(self, state, *messages, inactive=0):
        self.state, self.messages = state, messages
        self.states = sorted(filter(None, [state] + ["inactive"] * inactive))


@dataclass(frozen=True)
class Case:
    """`command` is a line for the shell, run in the case's folder. It may hold {python}, {torch}
    (a Python that has it), {jobs}, {libtorch} (a stand-in) and {exporter}.

    `steps` are names of methods of `Play`, alone or in a tuple with their arguments.
    """

    name: str
    command: str
    steps: tuple
    outcome: Outcome
    without_status: Outcome | None = None  # If it differs where the kernel tells no exit status.
    under_run: Outcome | None = None  # If it differs under `run`.
    wrapped: tuple = (False, True)  # Whether it is played without `run`, and with it.
    needs: tuple = ()  # torch, network (a private one), slurm, or patience (too slow for CI).
    settings: dict = field(default_factory=dict)  # Its entry under `runs` in the config.
    sbatch: str = ""  # Its options.
    batch_script: str = "srun {}"
    has_own_stack: bool = False
    nodes: tuple = ()  # The exporters that it starts. Its own stack then sees only its files.
    node_alerts: tuple = ()  # The names of those that the team gets too, which are about no run.

    def variants(self):
        if False in self.wrapped:
            yield replace(self, wrapped=(False,))
        if True in self.wrapped:
            outcome = self.under_run or self.outcome
            name = f"{self.name}-run"
            yield replace(self, name=name, wrapped=(True,), outcome=outcome, without_status=None)

    @property
    def uses_run(self):
        return self.wrapped == (True,)

    def expected(self, has_status):
        return self.outcome if has_status else self.without_status or self.outcome
