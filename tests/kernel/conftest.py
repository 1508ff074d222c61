"""These tests never skip for want of namespaces: CI must not pass without the engine running."""

import pytest

from torquic import build


@pytest.fixture(scope="session")
def emulator():
    return build.emulator()
