import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def private_environment(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("LARL_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    for name in [name for name in os.environ if name.startswith("OPENAI_")]:
        monkeypatch.delenv(name)
