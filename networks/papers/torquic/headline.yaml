# 0.2% of the Tor network at its own speeds. docs/networks.md says which inputs to fetch.
# The Markov clients make the live network's load for this share; the others bring it to 40%.
network:
  tornettools: {scale: 0.2%, perf_clients: 10}
  oniontrace: false
workload:
  web: {clients: 46, think_min: 1 s, think_max: 5 s}
  bulk: {clients: 3}
variants: [vanilla, kist, kist-fast, quic, quic-fast]
primary: {variant: [quic, quic-fast]}
seeds: 201-207
bootstrap: 50 s
warmup: 10 s
duration: 100 s
drain: 4 s
