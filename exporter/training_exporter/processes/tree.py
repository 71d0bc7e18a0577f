"""Grows a job's process tree from a few members, and picks the training processes in it."""

from collections.abc import Collection, Iterable

from training_exporter.processes.census import Census, Process
from training_exporter.processes.roles import Role


def job_tree(
    census: Census,
    members: Collection[Process],
    file_writers: Collection[Process],
    other_jobs: Collection[Process],
) -> set[Process]:
    """The launcher, ranks and workers around processes that are known to be of one job.

    `members` are certain. `file_writers` only share its files, so those above a member (a script
    that starts several jobs, say) do not bring their other children along.
    """
    above = {ancestor for member in members for ancestor in census.ancestors(member)}
    ours = above.union(members)
    sharers = {process for process in file_writers if process not in ours}
    eldest = [
        process
        for process in sharers
        if (parent := census.parent(process)) not in sharers and parent not in members
        if not (members and _is_under(census, process, other_jobs, unless=ours))
    ]
    tree: set[Process] = set()
    pending = [_top(census, process) for process in (*members, *eldest)]
    while pending:
        process = pending.pop()
        foreign = process in other_jobs and process not in ours
        if process in tree or process.stat.dead or (members and foreign):
            continue
        if census.role(process) is not Role.OUTSIDER:
            tree.add(process)
            pending += census.children(process)
    return tree | above.intersection(file_writers)


def training_processes(census: Census, tree: set[Process]) -> set[Process]:
    """The eldest trainers, leaving out those that only start a launcher."""
    found: set[Process] = set()
    pending = [process for process in tree if census.parent(process) not in tree]
    while pending:
        process = pending.pop()
        # Shells are read again because they turn into their last command.
        if census.role(process) is not Role.WORKER and not census.is_alive(process):
            continue
        role = census.role(process)
        children = [child for child in census.children(process) if child in tree]
        if role is Role.TRAINER and not _has_launcher(census, children):
            found.add(process)
        elif role in (Role.TRAINER, Role.LAUNCHER, Role.WRAPPER):
            pending += children
    return found


def _has_launcher(census: Census, processes: Iterable[Process]) -> bool:
    return any(
        census.role(process) is Role.LAUNCHER
        or (
            census.role(process) is Role.WRAPPER and _has_launcher(census, census.children(process))
        )
        for process in processes
    )


def _is_under(
    census: Census, process: Process, others: Collection[Process], unless: Collection[Process]
) -> bool:
    for candidate in (process, *census.ancestors(process)):
        if candidate in unless:
            return False
        if candidate in others:
            return True
    return False


def _top(census: Census, process: Process) -> Process:
    """The highest ancestor all of whose descendants are of the same job."""
    top = child = process
    for parent in census.ancestors(process):
        role = census.role(parent)
        if role is Role.LAUNCHER or _made_as_worker(census, child, parent):
            top = parent
        elif role is not Role.WRAPPER or _runs_several_programs(census, parent):
            break
        child = parent
    return top


def _made_as_worker(census: Census, child: Process, parent: Process) -> bool:
    if census.role(child) is not Role.WORKER:
        return False
    # An orphan's new parent is the first process of its machine or container.
    adopted = 1 in (parent.pid, parent.pid_in_container) and parent.stat.name != child.stat.name
    return not adopted and census.role(parent) in (Role.TRAINER, Role.WORKER)


def _runs_several_programs(census: Census, wrapper: Process) -> bool:
    roles = [census.role(child) for child in census.children(wrapper)]
    return sum(role not in (Role.RELAY, Role.UTILITY) for role in roles) > 1
