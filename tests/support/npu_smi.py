"""An invented `npu-smi info` table, and ways to damage it."""

import random

TWO_CHIPS = """\
+----------------------------------------------------------------------------------+
| npu-smi 26.0.1                 Version: 26.0.1                                   |
+------------------+--------------+------------------------------------------------+
| NPU   Name       | Health       | Power(W)   Temp(C)        Hugepages-Usage(page)|
| Chip  Phy-ID     | Bus-Id       | AICore(%)  Memory-Usage(MB)   HBM-Usage(MB)    |
+==================+==============+================================================+
| 3     Ascend910  | OK           | 402.5      61             12   / 16            |
| 0     6          | 0000:8D:00.0 | 97         0    / 0           61234/ 65536     |
+------------------+--------------+------------------------------------------------+
| 3     Ascend910  | Critical     | -          58             0    / 0             |
| 1     7          | 0000:8F:00.0 | 4          0    / 0           3001 / 65536     |
+==================+==============+================================================+
+-----------+------------+--------------+--------------------+-------------------------+
| NPU  Chip | Process id | Process name | Process memory(MB) | Process id in container |
+===========+============+==============+====================+=========================+
| 3    0    | 88123      | ray::Worker a| 58000              | 41                      |
| 3    0    | 88124      | python       | 120                | NA                      |
+===========+============+==============+====================+=========================+
"""
_PIECES = (
    *"|+/ \n\t-.0９²\0中",
    "NA",
    "1e999",
    "nan",
    "9" * 400,
    "Health",
    "Process id",
    "\x1b[31m",
)


def damaged(text, seed):
    chance = random.Random(seed)
    for _ in range(chance.randint(1, 8)):
        start = chance.randrange(len(text) + 1)
        end = start + chance.choice((0, 1, 3, 40, 200))
        source = chance.randrange(len(text) + 1)
        middle = chance.choice(("", chance.choice(_PIECES), text[source : source + 90]))
        text = text[:start] + middle + text[end:]
    return text
