"""QUIC endpoints for tests: the link library, driven through its C interface."""

import ctypes as c
import ipaddress
import select
import time

ACCEPTED, CONNECTED = 0, 1


class Settings(c.Structure):
    _fields_ = (
        ("controller", c.c_uint32),
        ("max_datagram", c.c_uint32),
        ("max_streams", c.c_uint32),
        ("first_window", c.c_uint32),
        ("max_window", c.c_uint32),
        ("ack_delay_ms", c.c_uint32),
        ("hystart", c.c_bool),
        ("stream_per_circuit", c.c_bool),
    )


class Address(c.Structure):
    _fields_ = (("ip", c.c_uint32), ("port", c.c_uint16))

    @classmethod
    def of(cls, address):
        return cls(int(ipaddress.IPv4Address(address[0])), address[1])


class Datagram(c.Structure):
    _fields_ = (("bytes", c.c_void_p), ("len", c.c_size_t), ("to", Address))


class Event(c.Structure):
    _fields_ = (("kind", c.c_uint32), *((n, c.c_uint64) for n in ("link", "owner", "key", "value")))


_BYTES = (c.c_char_p, c.c_size_t)
# Result, then the arguments that follow the endpoint.
_SIGNATURES = {
    "free": (None,),
    "listen": (c.c_bool, *_BYTES, *_BYTES, c.c_char_p),
    "receive": (None, *_BYTES, Address),
    "outgoing": (c.c_size_t, c.c_void_p, c.c_size_t),
    "sent": (None, c.c_size_t),
    "poll_event": (c.c_bool, c.c_void_p),
    "timeout_usec": (c.c_int64,),
    "on_timeout": (None,),
    "connect": (c.c_uint64, Address),
    "certificate": (c.c_size_t, c.c_uint64, *_BYTES),
    "export": (c.c_bool, c.c_uint64, c.c_char_p, *_BYTES, c.c_char_p),
    "open": (None, c.c_uint64),
    "read": (c.c_ssize_t, c.c_uint64, *_BYTES),
    "write": (c.c_ssize_t, c.c_uint64, *_BYTES),
    "is_writable": (c.c_bool, c.c_uint64),
    "is_blocked": (c.c_bool, c.c_uint64, c.c_uint32),
    "set_paused": (None, c.c_uint64, c.c_uint32, c.c_bool),
}


class World:
    """Every endpoint of a test, and the loop that moves their packets."""

    def __init__(self, tor):
        self.library = c.CDLL(str(tor.with_name("libtorquic_link.so")))
        self.library.tq_new.restype = c.c_void_p
        for name, (result, *arguments) in _SIGNATURES.items():
            function = getattr(self.library, f"tq_{name}")
            function.restype, function.argtypes = result, [c.c_void_p, *arguments]
        self.endpoints = []

    def step(self, wait=0.01):
        for endpoint in self.endpoints:
            endpoint.send()
            if (usec := endpoint.call("timeout_usec")) >= 0:
                wait = min(wait, usec / 1e6 + 1e-4)
        ready, _, _ = select.select([endpoint.socket for endpoint in self.endpoints], [], [], wait)
        for endpoint in self.endpoints:
            endpoint.receive(endpoint.socket in ready)

    def until(self, condition, seconds=60, wait=0.01):
        """Run until `condition` gives something true, and return that."""
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            if time.monotonic() > deadline:
                raise TimeoutError(f"still waiting after {seconds} s")
            self.step(wait)
        return result

    def run(self, seconds, each=lambda: None, wait=0.01):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            each()
            self.step(wait)

    def close(self):
        for endpoint in self.endpoints:
            endpoint.call("free")
            endpoint.socket.close()


class Endpoint:
    def __init__(self, world, socket, stream_per_circuit=True, window=16 << 20):
        self.world, self.socket = world, socket
        socket.setblocking(False)
        settings = Settings(
            max_datagram=1472,
            max_streams=4096,
            first_window=min(window, 512 << 10),
            max_window=window,
            ack_delay_ms=5,
            stream_per_circuit=stream_per_circuit,
        )
        self.handle = world.library.tq_new(c.byref(settings))
        self.established = []
        self.readers = []
        world.endpoints.append(self)

    def call(self, name, *arguments):
        return getattr(self.world.library, f"tq_{name}")(self.handle, *arguments)

    def listen(self, certificate, key):
        assert self.call("listen", certificate, len(certificate), key, len(key), bytes(32))

    def connect(self, address):
        link = self.call("connect", Address.of(address))
        self.world.until(lambda: link in self.established)
        self.established.remove(link)
        return link

    def accept(self):
        self.world.until(lambda: self.established)
        return self.established.pop(0)

    def send(self):
        self.call("on_timeout")
        datagram = Datagram()
        while self.call("outgoing", c.byref(datagram), 1):
            to = (str(ipaddress.IPv4Address(datagram.to.ip)), datagram.to.port)
            try:
                self.socket.sendto(c.string_at(datagram.bytes, datagram.len), to)
            except BlockingIOError:
                return
            self.call("sent", 1)

    def receive(self, ready):
        while ready:
            try:
                data, source = self.socket.recvfrom(2048)
            except BlockingIOError:
                break
            self.call("receive", c.create_string_buffer(data), len(data), Address.of(source))
        event = Event()
        while self.call("poll_event", c.byref(event)):
            if event.kind in (ACCEPTED, CONNECTED):
                self.established.append(event.link)
        for reader in self.readers:
            reader()
