import pytest


@pytest.fixture
def cache_folder(tmp_path, monkeypatch):
    """An empty cache, and no tarball named by the environment."""
    monkeypatch.setenv("TORQUIC_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("TOR_TARBALL", raising=False)
    return tmp_path / "cache"
