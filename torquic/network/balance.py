"""Whether a sample of relays has the capacity that its consensus weights promise."""

import re
from pathlib import Path

from torquic.network.torrc import BANDWIDTH_FILE
from torquic_analysis.formats.directory import Directory
from torquic_analysis.formats.shadow import TEMPLATE

#: A relay is overweight if its share of the weight is over this many times its share of capacity.
FACTOR = 4
#: The most of the weight that such relays may hold. docs/networks.md has the live network's.
MOST_OVERWEIGHT = 0.05
_RELAY = re.compile(r"\bbw=(\d+)\s+nick=(relay\w+)")


def overweight(root: Path) -> float:
    """The share of the weight that overweight relays hold, in a network from tornettools."""
    listed = (root / TEMPLATE / "hosts" / BANDWIDTH_FILE).read_text(encoding="utf-8")
    weights = {name: int(weight) for weight, name in _RELAY.findall(listed)}
    directory = Directory(root, ran=False)
    capacities = {name: directory.capacity(name) or 0 for name in weights}
    weight, capacity = sum(weights.values()), sum(capacities.values())
    return sum(
        own / weight
        for name, own in weights.items()
        if own * capacity > FACTOR * capacities[name] * weight
    )
