"""LinkNoDelay, read back from both ends of a TCP link between two real relays."""

import socket

import pytest

from tests.link import loss
from tests.link.circuit import Circuit


@pytest.fixture
def workers():
    return 0


@pytest.mark.parametrize("wanted", [0, 1])
def test_nagles_algorithm_is_off_only_if_asked(lab, wanted):
    options = {"LinkNoDelay": wanted, "DisableDebuggerAttachment": 0}
    first, second = lab.relay(QUICOutgoing=0, **options), lab.relay(**options)
    client = lab.client(first)
    before = [loss.sockets(first), loss.sockets(second)]
    assert Circuit(client).extend(second)
    for relay, earlier in zip((first, second), before, strict=True):
        (link,) = loss.sockets(relay) - earlier
        with loss.borrowed(relay, link) as tcp:
            assert tcp.getsockopt(socket.SOL_TCP, socket.TCP_NODELAY) == wanted
