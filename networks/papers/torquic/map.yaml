# Relay speed by load, without loss. Pages alone make a light load, and bulk clients a heavy one.
# A faster network has more pages a second, and so needs less time for as many.
network: {relays: 8, client_bandwidth: 200 Mbit, oniontrace: false}
workload:
  web: {clients: 12}
cases:
  slow-light: &slow
    network.relay_bandwidth: 2 Mbit
    workload.web.think_max: 40 s
    warmup: 25 s
    duration: 200 s
    drain: 15 s
  slow-heavy: {<<: *slow, workload.bulk.clients: 2, workload.bulk.size: 1 MiB}
  medium-light: &medium
    network.relay_bandwidth: 20 Mbit
    workload.web.clients: 20
    workload.web.think_max: 5 s
    warmup: 6 s
    duration: 30 s
    drain: 4 s
  medium-heavy: {<<: *medium, workload.bulk.clients: 4}
  fast-light: &fast
    network.relay_bandwidth: 100 Mbit
    workload.web.clients: 40
    workload.web.think_min: 0.2 s
    workload.web.think_max: 1.2 s
    warmup: 4 s
    duration: 10 s
    drain: 2 s
  fast-heavy: {<<: *fast, workload.bulk.clients: 8, workload.bulk.size: 50 MiB}
variants: [kist, quic, quic-fast]
seeds: 201-205
bootstrap: 40 s
