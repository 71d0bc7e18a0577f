import pytest

from training_exporter.bridge.rank import is_first_rank


@pytest.mark.parametrize(
    ("environment", "is_first"),
    [
        ({}, True),
        ({"RANK": "0", "LOCAL_RANK": "0"}, True),
        ({"RANK": "8", "LOCAL_RANK": "0"}, False),
        ({"RANK": "0", "SLURM_PROCID": "1"}, True),
        ({"SLURM_PROCID": "0", "LOCAL_RANK": "1"}, False),
        ({"NODE_RANK": "1", "LOCAL_RANK": "0"}, False),
        ({"OMPI_COMM_WORLD_RANK": "3"}, False),
        ({"RANK_ID": "2"}, False),
        ({"RANK": "-1", "LOCAL_RANK": ""}, True),
    ],
)
def test_only_the_first_process_of_a_job_serves(environment, is_first):
    assert is_first_rank(environment) is is_first
