"""The engines, and the choice between them."""

from __future__ import annotations

from importlib import import_module

from torquic.engines.base import Engine
from torquic.errors import PrerequisiteError

#: Name -> (module, class), in the order that ``auto`` tries them.
ENGINES = {
    "shadow": ("torquic.engines.shadow", "ShadowEngine"),
    "kernel": ("torquic.engines.kernel", "KernelEngine"),
}


def load(name: str) -> Engine:
    """The engine of that name, whether or not it can run here."""
    module, attribute = ENGINES[name]
    engine: Engine = getattr(import_module(module), attribute)()
    return engine


def choose(name: str) -> Engine:
    """The named engine, or for ``auto`` the first that can run here."""
    reasons = []
    for candidate in ENGINES if name == "auto" else [name]:
        engine = load(candidate)
        missing = engine.missing()
        if not missing:
            return engine
        reasons.append(f"The {candidate} engine cannot run here:")
        reasons += [f"  - {item}" for item in missing]
    raise PrerequisiteError("\n".join(reasons))
