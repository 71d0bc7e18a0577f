"""Which process of a distributed job this is."""

import os
import sys
from collections.abc import Mapping

# A launcher's own variable comes before the scheduler's, under which it runs.
_VARIABLES = (
    "RANK",
    "RANK_ID",
    "MS_NODE_ID",
    "PADDLE_TRAINER_ID",
    "OMPI_COMM_WORLD_RANK",
    "PMI_RANK",
    "SLURM_PROCID",
)


def is_first_rank(environment: Mapping[str, str] = os.environ) -> bool:
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return bool(distributed.get_rank() == 0)
    ranks = {name: int(text) for name, text in environment.items() if _is_rank(name, text)}
    overall = next((ranks[name] for name in _VARIABLES if name in ranks), 0)
    # Lightning's launcher sets only LOCAL_RANK and NODE_RANK.
    return not (overall or ranks.get("LOCAL_RANK") or ranks.get("NODE_RANK"))


def _is_rank(name: str, text: str) -> bool:
    return name in (*_VARIABLES, "LOCAL_RANK", "NODE_RANK") and text.strip().isdecimal()
