"""The system calls that Python 3.11 lacks: namespaces, mounts and interface features."""

from __future__ import annotations

import ctypes
import fcntl
import os
import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager

_libc = ctypes.CDLL(None, use_errno=True)

_CLONE_NEWUTS = 0x04000000
_CLONE_NEWNET = 0x40000000
_MS_BIND = 0x1000
_SIOCETHTOOL = 0x8946
_ETHTOOL_GSTRINGS = 0x1B
_ETHTOOL_GSSET_INFO = 0x37
_ETHTOOL_SFEATURES = 0x3B
_ETH_SS_FEATURES = 4
_ETH_GSTRING_LEN = 32
#: With these an interface passes on many packets as one.
_SEGMENTATION_OFFLOADS = (
    b"tx-tcp-segmentation",
    b"tx-tcp-ecn-segmentation",
    b"tx-tcp-mangleid-segmentation",
    b"tx-udp-segmentation",
)


def _check(result: int, call: str) -> None:
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{call}: {os.strerror(number)}")


class Namespace:
    """A network stack and a host name. It has no name in any file system: it lasts only while
    this process or one of its children holds it."""

    def __init__(self) -> None:
        """The namespaces that this process is in now."""
        self._fds = [os.open(f"/proc/self/ns/{kind}", os.O_RDONLY) for kind in ("net", "uts")]

    @property
    def path(self) -> str:
        """How a child process can refer to the network namespace."""
        return f"/proc/{os.getpid()}/fd/{self._fds[0]}"

    def join(self) -> None:
        for fd in self._fds:
            _check(_libc.setns(fd, 0), "setns")

    def create(self, host_name: str) -> Namespace:
        """Make a new one, and come back to this one."""
        _check(_libc.unshare(_CLONE_NEWNET | _CLONE_NEWUTS), "unshare")
        try:
            socket.sethostname(host_name)
            return Namespace()
        finally:
            self.join()

    @contextmanager
    def visit(self, other: Namespace) -> Iterator[None]:
        """Sockets and processes made inside the block belong to the other namespace."""
        other.join()
        try:
            yield
        finally:
            self.join()


def mount_tmpfs(directory: str) -> None:
    _check(_libc.mount(b"tmpfs", os.fsencode(directory), b"tmpfs", 0, None), f"mount {directory}")


def mount_over(source: str, target: str) -> None:
    result = _libc.mount(os.fsencode(source), os.fsencode(target), None, _MS_BIND, None)
    _check(result, f"mount {target}")


def _ethtool(interface: str, request: bytes) -> bytes:
    buffer = ctypes.create_string_buffer(request)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        ifreq = struct.pack("16sP16x", interface.encode(), ctypes.addressof(buffer))
        fcntl.ioctl(handle, _SIOCETHTOOL, ifreq)
    return buffer.raw


def segment_in_software(interface: str) -> None:
    """Make the kernel cut TCP and UDP into packets of the MTU before the interface sends them.

    Checksum offload stays on, because before Linux 6.11 ``UDP_SEGMENT`` fails without it.
    """
    sizes = _ethtool(
        interface, struct.pack("=IIQI", _ETHTOOL_GSSET_INFO, 0, 1 << _ETH_SS_FEATURES, 0)
    )
    (count,) = struct.unpack_from("=I", sizes, 16)
    header = struct.pack("=III", _ETHTOOL_GSTRINGS, _ETH_SS_FEATURES, count)
    table = _ethtool(interface, header + bytes(count * _ETH_GSTRING_LEN))[len(header) : -1]
    masks = [0] * -(-count // 32)
    for bit, (name,) in enumerate(struct.iter_unpack(f"{_ETH_GSTRING_LEN}s", table)):
        if name.rstrip(b"\0") in _SEGMENTATION_OFFLOADS:
            masks[bit // 32] |= 1 << bit % 32
    blocks = b"".join(struct.pack("=II", mask, 0) for mask in masks)
    _ethtool(interface, struct.pack("=II", _ETHTOOL_SFEATURES, len(masks)) + blocks)
