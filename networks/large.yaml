# Over 2,000 hosts, within 20,000 open files. The load is light so that one machine can run it.
network:
  relays: 300
  relay_bandwidth: 10 Mbit
  loss: 0.01%
  oniontrace: false
workload:
  servers: 30
  web: {clients: 1600, think_max: 3 min}
  bulk: {clients: 20}
  perf: {clients: 50}
variants: [vanilla, kist, quic]
bootstrap: 1 min
warmup: 20 s
duration: 1 min
