"""Python runs this in each process of `make test`, which starts about a hundred of them.

By default, each spends a third of its start on looking for garbage among torch's imports.
"""

import gc

gc.set_threshold(100_000)
