"""The kernel engine: a network directory run in real time in sealed Linux namespaces.

``config`` reads the directory into a ``plan``. ``sandbox`` starts the ``supervisor`` as the first
process of new namespaces, where ``network`` wires the hosts to the forwarder and ``usage``
watches the CPUs. ``fidelity`` judges the supervisor's report.
"""


def __getattr__(name: str) -> object:
    """`KernelEngine`, loaded on demand so that the supervisor needs only the standard library."""
    if name != "KernelEngine":
        raise AttributeError(name)
    from torquic.engines.kernel.engine import KernelEngine

    return KernelEngine
