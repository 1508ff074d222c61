title: Is QUIC faster than KIST?
.network: &network
  - network.relays=100
  - network.relay_bandwidth=20Mbit
  - workload.servers=250
  - workload.web.clients=2500
  - workload.bulk.clients=250
  - seeds=10
  - bootstrap=2min
  - warmup=2min
  - duration=5min
parts:
  lossless: {engine: shadow, full: *network}
  lossy: {engine: shadow, full: *network}
  linux: {engine: kernel, together: 2, full: [seeds=10, duration=10min]}

.web: &web {metric: ttlb, group: web-320KiB, variant: quic, baseline: kist}
.congestion: &congestion {metric: circuit_congestion, variant: quic, baseline: kist}
.bulk: &bulk {metric: goodput, group: bulk-1MiB, statistic: mean, variant: quic, baseline: kist}
claims:
  - {<<: *web, part: lossless, at_most: -0.25}
  - {<<: *congestion, part: lossless, at_most: -0.5}
  - {<<: *bulk, part: lossless, at_least: 0}
  - {<<: *web, part: lossy, at_most: -0.25}
  - {<<: *congestion, part: lossy, at_most: -0.5}
  - {<<: *bulk, part: lossy, at_least: 0}
  - {<<: *web, part: linux, at_most: -0.25}
  - {<<: *congestion, part: linux, at_most: -0.5}
  - {<<: *bulk, part: linux, at_least: 0}
  - {<<: *web, part: lossless, variant: kist, baseline: vanilla}
  - {<<: *web, part: lossy, variant: kist, baseline: vanilla}
  - {<<: *web, part: lossless, variant: quic-backpressure, baseline: quic}
  - {<<: *congestion, part: lossless, variant: quic-backpressure, baseline: quic}
  - {<<: *web, part: lossy, variant: quic-backpressure, baseline: quic}
  - {<<: *web, part: lossless, variant: quic-tuned, at_most: -0.25}
  - {<<: *congestion, part: lossless, variant: quic-tuned, at_most: -0.5}
  - {<<: *bulk, part: lossless, variant: quic-tuned, at_least: 0}
  # From kist to quic-cubic in three steps: scheduling and loss recovery, streams, the controller.
  - {<<: *web, part: lossy, variant: quic-one-stream}
  - {<<: *web, part: lossy, baseline: quic-one-stream}
  - {<<: *web, part: lossy, variant: quic-cubic, baseline: quic}
  - {<<: *web, part: linux, variant: quic-one-stream}
  - {<<: *web, part: linux, baseline: quic-one-stream}
  - {<<: *web, part: linux, variant: quic-cubic, baseline: quic}

figures:
  headline: {part: lossless, panels: &main [ttlb/web-320KiB, circuit_congestion, goodput/bulk-1MiB]}
  lossy: {part: lossy, panels: *main}
  linux: {part: linux, panels: *main}
  congestion: {part: lossless, panels: &parts [tor_queue, link_delay]}
  congestion-lossy: {part: lossy, panels: *parts}
