"""Build the patched tor, the Shadow plugin and the emulator, on demand.

Each function returns at once when its component is in the cache, and is safe under concurrent
callers. Progress goes to stderr; failures are PrerequisiteError.
"""

from torquic.build.cache import cache_dir
from torquic.build.crates import emulator
from torquic.build.preload import plugin
from torquic.build.system import missing
from torquic.build.tor_tree import stock_tor, tor

__all__ = ["cache_dir", "emulator", "missing", "plugin", "stock_tor", "tor"]
