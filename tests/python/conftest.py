from collections.abc import Iterator
from contextlib import ExitStack

import pytest

from rig import Rig, no_leaks


@pytest.fixture
def rig() -> Iterator[Rig]:
    """Every test that has it ends with the descriptors and mappings that it began with."""
    with no_leaks(), ExitStack() as ending:
        yield Rig(ending)
