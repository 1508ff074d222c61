# Which part of the design matters: each variant changes one thing. The network is toy's.
network:
  relays: 10
  relay_bandwidth: 5 Mbit
  loss: 0.1%
workload:
  web: {clients: 12, think_min: 1 s, think_max: 7 s}
  bulk: {clients: 4}
variants:
  kist:
  quic:
  quic-one-stream: {base: quic, stream_per_circuit: false}
  quic-backpressure:
  kist-no-conflux: {base: kist, conflux: false}
  quic-no-conflux: {base: quic, conflux: false}
  kist-fixed: {base: kist, circuit_control: fixed}
  quic-fixed: {base: quic, circuit_control: fixed}
  quic-fixed-backpressure: {base: quic-backpressure, circuit_control: fixed}
seeds: 3
bootstrap: 40 s
warmup: 15 s
duration: 2 min
