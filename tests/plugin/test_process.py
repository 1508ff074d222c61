"""The plugin in an ordinary process, on loopback."""

import subprocess
import sys

from torquic import build


def run(code):
    env = {"LD_PRELOAD": str(build.plugin()), "LD_LIBRARY_PATH": f"{sys.base_prefix}/lib"}
    command = [sys.executable, "-c", "import os, socket, sys\n" + code]
    return subprocess.run(command, env=env, capture_output=True, text=True, check=True)


def test_a_refusal_fails_every_time_and_is_logged_once():
    done = run("""
s = socket.socket(type=socket.SOCK_DGRAM)
for _ in range(3):
    try:
        s.sendto(b"x", socket.MSG_MORE, ("127.0.0.1", 0))
    except OSError as error:
        print(error.errno)
""")
    assert done.stdout.split() == ["95"] * 3
    assert done.stderr.count("refused") == 1


def test_a_socket_inherited_across_exec_is_taken_up():
    done = run("""
os.dup2(socket.socket(type=socket.SOCK_DGRAM).detach(), 40)
os.execv(sys.executable, [sys.executable, "-c",
    "import socket; socket.socket(fileno=40).sendto(b'x', socket.MSG_MORE, ('127.0.0.1', 0))"
    .join(["try:\\n ", "\\nexcept OSError as error: print(error.errno)"])])
""")
    assert done.stdout == "95\n"


def test_closed_sockets_leave_no_mapping():
    done = run("""
def shared():
    return open("/proc/self/maps").read().count("/dev/zero")
before = shared()
sockets = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(50)]
sockets += [s.dup() for s in sockets]
during = shared()
for s in sockets:
    s.close()
print(during - before, shared() - before)
""")
    assert done.stdout == "50 0\n"
