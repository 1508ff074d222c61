# The Shadow network of QUUX (2016), at a tenth of its hosts, with today's Tor.
network:
  relays: 10
  positions: {middle: 66, guard: 14, exit: 10, exitguard: 5}
  relay_bandwidth: 4 Mbit  # the thesis gives none
  oniontrace: false
workload:
  servers: 10
  web: {clients: 36}
  bulk: {clients: 4}
variants: [kist, quic]
seeds: 5
bootstrap: 40 s
warmup: 10 s
duration: 60 s
