import pytest

from larl.inference import compile_kernels


@pytest.fixture(autouse=True, scope="session")
def compiled_kernels():
    """Otherwise the timeouts of the first tests would be spent on compilation."""
    compile_kernels()
