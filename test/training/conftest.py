import numpy as np
import pytest

from r2a_ros.datasets.demonstration import Demonstration


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def waves():
    """Twelve ALOHA demonstrations that swing every joint by a random amount."""
    sizes = np.random.default_rng(0).uniform(0.3, 0.5, (12, 1, 14))
    motions = (sizes * np.sin(np.linspace(0, 2.5, 101))[:, None]).astype(np.float32)
    return [Demonstration(f"wave {n}", "wave", 50.0, motion[:-1], motion[1:]) for n, motion in enumerate(motions)]
