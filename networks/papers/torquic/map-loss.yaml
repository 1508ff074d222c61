# The map's light load under random loss, for Linux's own TCP. Relays of 100 Mbit get the clients
# of those of 20: two cores could not carry their own in real time.
network: {relays: 8, client_bandwidth: 200 Mbit, oniontrace: false}
workload:
  web: {clients: 20, think_max: 5 s}
cases:
  slow:
    network.relay_bandwidth: 2 Mbit
    workload.web.clients: 12
    workload.web.think_max: 40 s
    warmup: 25 s
    duration: 200 s
    drain: 15 s
  medium: {network.relay_bandwidth: 20 Mbit}
  fast: {network.relay_bandwidth: 100 Mbit}
sweep:
  network.loss: [0.1%, 1%]
variants: [kist, quic, quic-fast]
seeds: 201-205
bootstrap: 40 s
warmup: 8 s
duration: 40 s
drain: 10 s
