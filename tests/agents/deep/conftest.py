import pytest


@pytest.fixture
def deep():
    """The package, imported on use so that test collection does not need torch."""
    from larl.agents import deep

    return deep
