"""Grows a job's process tree from a few members, and picks the training processes in it."""

from collections.abc import Collection, Iterable

from training_exporter.machine.processes.cache import Process, ProcessCache
from training_exporter.machine.processes.roles import ProcessRole


def job_tree(
    cache: ProcessCache,
    members: Collection[Process],
    file_writers: Collection[Process],
    other_jobs: Collection[Process],
) -> set[Process]:
    """The launcher, ranks and workers around processes that are known to be of one job.

    `members` are certain. `file_writers` only share its files, so those above a member (a script
    that starts several jobs, say) do not bring their other children along.
    """
    above = {ancestor for member in members for ancestor in cache.ancestors(member)}
    ours = above.union(members)
    sharers = {process for process in file_writers if process not in ours}
    eldest = [
        process
        for process in sharers
        if (parent := cache.parent(process)) not in sharers and parent not in members
        if not (members and _is_under(cache, process, other_jobs, unless=ours))
    ]
    tree: set[Process] = set()
    pending = [_top(cache, process) for process in (*members, *eldest)]
    while pending:
        process = pending.pop()
        foreign = process in other_jobs and process not in ours
        if process in tree or process.stat.dead or (members and foreign):
            continue
        if cache.role(process) is not ProcessRole.OUTSIDER:
            tree.add(process)
            pending += cache.children(process)
    return tree | above.intersection(file_writers)


def training_processes(cache: ProcessCache, tree: set[Process]) -> set[Process]:
    """The eldest trainers, leaving out those that only start a launcher."""
    found: set[Process] = set()
    pending = [process for process in tree if cache.parent(process) not in tree]
    while pending:
        process = pending.pop()
        # Shells are read again because they turn into their last command.
        if cache.role(process) is not ProcessRole.WORKER and not cache.is_alive(process):
            continue
        role = cache.role(process)
        children = [child for child in cache.children(process) if child in tree]
        if role is ProcessRole.TRAINER and not _has_launcher(cache, children):
            found.add(process)
        elif role in (ProcessRole.TRAINER, ProcessRole.LAUNCHER, ProcessRole.WRAPPER):
            pending += children
    return found


def _has_launcher(cache: ProcessCache, processes: Iterable[Process]) -> bool:
    return any(
        cache.role(process) is ProcessRole.LAUNCHER
        or (
            cache.role(process) is ProcessRole.WRAPPER
            and _has_launcher(cache, cache.children(process))
        )
        for process in processes
    )


def _is_under(
    cache: ProcessCache, process: Process, others: Collection[Process], unless: Collection[Process]
) -> bool:
    for candidate in (process, *cache.ancestors(process)):
        if candidate in unless:
            return False
        if candidate in others:
            return True
    return False


def _top(cache: ProcessCache, process: Process) -> Process:
    """The highest ancestor all of whose descendants are of the same job."""
    top = child = process
    for parent in cache.ancestors(process):
        role = cache.role(parent)
        if role is ProcessRole.LAUNCHER or _made_as_worker(cache, child, parent):
            top = parent
        elif role is not ProcessRole.WRAPPER or _runs_several_programs(cache, parent):
            break
        child = parent
    return top


def launcher_of(cache: ProcessCache, process: Process) -> Process | None:
    """Or the trainer that spawned it."""
    parent = cache.parent(process)
    if parent is None or cache.role(parent) is ProcessRole.LAUNCHER:
        return parent
    return parent if _made_as_worker(cache, process, parent) else None


def _made_as_worker(cache: ProcessCache, child: Process, parent: Process) -> bool:
    if cache.role(child) is not ProcessRole.WORKER:
        return False
    # An orphan's new parent is the first process of its machine or container.
    adopted = 1 in (parent.pid, parent.pid_in_container) and parent.stat.name != child.stat.name
    return not adopted and cache.role(parent) in (ProcessRole.TRAINER, ProcessRole.WORKER)


def _runs_several_programs(cache: ProcessCache, wrapper: Process) -> bool:
    roles = [cache.role(child) for child in cache.children(wrapper)]
    return sum(role not in (ProcessRole.RELAY, ProcessRole.UTILITY) for role in roles) > 1
