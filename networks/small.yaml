# About 150 hosts: minutes on a laptop.
network:
  relays: 25
  relay_bandwidth: 5 Mbit
  loss: 0.01%
workload:
  servers: 4
  web: {clients: 104}
  bulk: {clients: 6}
  perf: {clients: 8}
variants: [vanilla, kist, quic]
bootstrap: 1 min
warmup: 30 s
duration: 2 min
