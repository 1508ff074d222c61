# Whether deadlines hurt a relay whose queue is longer than they are. docs/fast.md has the result.
network:
  relays: 7
  relay_bandwidth: 3 Mbit
  relay_spread: false
  positions: {exitguard: 0, exit: 3, guard: 2, middle: 2}
  oniontrace: false
workload:
  perf: {clients: 4, sizes: [50 KiB], interval: 3 s}
  bulk: {clients: 24}
variants:
  kist:
  quic-fast:
  no-deadlines: {base: quic-fast, max_yield: 0}
primary: {metric: ttfb, group: perf, variant: quic-fast, baseline: no-deadlines}
seeds: 3
bootstrap: 40 s
warmup: 30 s
duration: 30 s
drain: 20 s
