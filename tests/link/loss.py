"""The TCP sockets of a test's own tor, and the loss of one chosen segment on one of them."""

import ctypes
import os
import socket
import struct
from contextlib import ExitStack, contextmanager
from pathlib import Path

PIDFD_GETFD = 438
SO_ATTACH_FILTER, SO_DETACH_FILTER = 26, 27
TCP_REPAIR, TCP_REPAIR_QUEUE, TCP_QUEUE_SEQ, TCP_RECV_QUEUE = 19, 20, 21, 1
LOAD_WORD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
SEQUENCE_AT = 4


def sockets(relay):
    """The descriptors of all its sockets. It needs ``DisableDebuggerAttachment 0``."""
    files = Path(f"/proc/{relay.process.pid}/fd").iterdir()
    return {int(file.name) for file in files if "socket:" in os.path.realpath(file)}


@contextmanager
def borrowed(relay, descriptor):
    with ExitStack() as stack:
        stack.callback(os.close, process := os.pidfd_open(relay.process.pid))
        copy = ctypes.CDLL(None).syscall(PIDFD_GETFD, process, descriptor, 0)
        yield stack.enter_context(socket.socket(fileno=copy))


@contextmanager
def next_segment_lost(relay, descriptor):
    """That socket drops its next segment however often it is sent again, and takes all others."""
    with borrowed(relay, descriptor) as tcp:
        tcp.setsockopt(socket.SOL_TCP, TCP_REPAIR, 1)
        tcp.setsockopt(socket.SOL_TCP, TCP_REPAIR_QUEUE, TCP_RECV_QUEUE)
        awaited = tcp.getsockopt(socket.SOL_TCP, TCP_QUEUE_SEQ) % 2**32
        tcp.setsockopt(socket.SOL_TCP, TCP_REPAIR, -1)
        steps = [
            (LOAD_WORD, 0, 0, SEQUENCE_AT),
            (JUMP_IF_EQUAL, 0, 1, awaited),
            (RETURN, 0, 0, 0),
            (RETURN, 0, 0, 2**32 - 1),
        ]
        code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in steps))
        program = struct.pack("HP", len(steps), ctypes.addressof(code))
        tcp.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, program)
        yield
        tcp.setsockopt(socket.SOL_SOCKET, SO_DETACH_FILTER, 0)
