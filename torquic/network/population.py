"""Relays in the shape of the live network, scaled down.

Counts and weights by position are those of the consensus of 2025-08-08. The spread of
bandwidth is that of advertised bandwidth in Onionoo on 2026-08-22.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

#: Position -> (relays, share of consensus weight), in the order that tornettools numbers them.
POSITIONS = {
    "exitguard": (1478, 0.190),
    "exit": (1212, 0.145),
    "guard": (4212, 0.572),
    "middle": (2263, 0.093),
}
#: Quantile -> Mbit/s.
BANDWIDTH_QUANTILES = {0.10: 17.7, 0.25: 44.4, 0.50: 100.7, 0.75: 189.7, 0.90: 293.5, 0.99: 628.0}
#: Tor refuses to relay below 75 KiB/s.
MIN_BANDWIDTH = 700_000


@dataclass(frozen=True)
class Relay:
    name: str
    position: str
    #: Bits per second.
    bandwidth: int


def apportion(total: int, weights: Sequence[float]) -> list[int]:
    """Whole shares of `total` in proportion to `weights`, by largest remainder."""
    exact = total * np.asarray(weights) / np.sum(weights)
    shares = np.floor(exact).astype(int)
    shares[np.argsort(shares - exact, kind="stable")[: total - shares.sum()]] += 1
    return [int(share) for share in shares]


def relays(
    count: int,
    mean_bandwidth: int,
    positions: Mapping[str, int] | None = None,
    spread: bool = True,
) -> list[Relay]:
    """`count` relays, at least five, whose bandwidths average about `mean_bandwidth`.

    Bandwidths are evenly spaced quantiles, not draws, so even ten relays have the right shape.
    `positions` replaces the live network's proportions. Without `spread` all are equally fast.
    """
    result: list[Relay] = []
    lives, weights = map(np.array, zip(*POSITIONS.values(), strict=True))
    sizes = apportion(count, [positions[name] for name in POSITIONS] if positions else list(lives))
    if positions:
        # A relay of each position stays as much faster than the others as on the live network.
        weights = weights / lives * sizes
        weights /= weights.sum()
    for position, weight, size in zip(POSITIONS, weights, sizes, strict=True):
        shape = np.exp(
            np.interp(
                ndtri((np.arange(size)[::-1] + 0.5) / size),
                ndtri(list(BANDWIDTH_QUANTILES)),
                np.log(list(BANDWIDTH_QUANTILES.values())),
            )
        )
        for bandwidth in shape / shape.sum() * weight * count * mean_bandwidth:
            rounded = max(MIN_BANDWIDTH, int(round(bandwidth if spread else mean_bandwidth, -3)))
            result.append(Relay(f"relay{len(result) + 1}{position}", position, rounded))
    return result
