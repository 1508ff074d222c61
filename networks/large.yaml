# Over 2,000 hosts, within 20,000 open files. The load is light so that one machine can run it.
network:
  relays: 400
  relay_bandwidth: 5 Mbit
  loss: 0.01%
  oniontrace: false
workload:
  servers: 350
  web: {clients: 1200, think_max: 3 min}
  bulk: {clients: 10}
  perf: {clients: 40}
variants: [vanilla, kist, quic]
bootstrap: 1 min
warmup: 20 s
duration: 1 min
