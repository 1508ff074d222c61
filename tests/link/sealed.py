"""A network namespace with only loopback, whose sockets and processes a test can use."""

import socket
import subprocess
import sys

# Runs inside: brings loopback up, then hands out sockets until its channel closes.
_KEEPER = """
import fcntl, socket, struct
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
channel = socket.socket(fileno=0)
while kind := channel.recv(1):
    with socket.socket(socket.AF_INET, kind[0]) as made:
        socket.send_fds(channel, [b"."], [made.fileno()])
"""


class Sealed:
    def __init__(self):
        self._channel, theirs = socket.socketpair()
        command = ["unshare", "--map-root-user", "--net", sys.executable, "-c", _KEEPER]
        with theirs:
            self._keeper = subprocess.Popen(command, stdin=theirs)
        self._processes = []
        # The keeper answers only from inside, so nothing is started before that.
        self.udp().close()

    def _socket(self, kind):
        self._channel.send(bytes([kind]))
        _, descriptors, _, _ = socket.recv_fds(self._channel, 1, 1)
        assert descriptors, "could not make a network namespace"
        return socket.socket(fileno=descriptors[0])

    def udp(self):
        return self._socket(socket.SOCK_DGRAM)

    def tcp(self):
        return self._socket(socket.SOCK_STREAM)

    def start(self, command):
        enter = ["nsenter", f"--target={self._keeper.pid}", "-U", "-n", "--preserve-credentials"]
        process = subprocess.Popen([*enter, *command], stdout=subprocess.DEVNULL)
        self._processes.append(process)
        return process

    def close(self):
        self._channel.close()
        for process in self._processes:
            process.kill()
        for process in (*self._processes, self._keeper):
            process.wait()
