"""The kernel engine: a network directory run in real time in sealed Linux namespaces.

``config`` reads the directory into a ``plan``. ``sandbox`` starts the ``supervisor`` as the first
process of new namespaces, where ``network`` wires the hosts to the forwarder and ``usage``
watches the CPUs. ``fidelity`` judges the supervisor's report.
"""

from torquic.engines.kernel.engine import KernelEngine

__all__ = ["KernelEngine"]
