title: Jansen, Geddes, Wacek, Sherr and Syverson (2014), Never Been KIST
.network: &network
  - network.relays=3600
  - workload.servers=4000
  - workload.web.clients=10800
  - workload.bulk.clients=1200
  - workload.perf.clients=1800
  - bootstrap=5min
  - warmup=25min
  - duration=30min
parts:
  network: {engine: shadow, full: *network}
  shared: {engine: shadow, full: &sockets [seeds=5, duration=10min]}
  unshared: {engine: shadow, full: *sockets}
  today: {engine: shadow, full: *network}

.kist: &kist {part: network, variant: kist, baseline: vanilla}
.quic: &quic {part: network, variant: quic, baseline: kist}
.light: &light {metric: ttlb, group: web-320KiB, variant: kist, baseline: vanilla}
claims:
  - {<<: *kist, metric: circuit_congestion, published: -0.303}
  - {<<: *kist, metric: ttfb, published: -0.181}
  - {<<: *kist, metric: relay_throughput, published: 0.098}
  - {<<: *kist, metric: circuit_congestion, variant: kistlite, published: -0.13}
  - {<<: *kist, metric: relay_throughput, variant: kistlite, published: 0.205}
  - {<<: *quic, metric: circuit_congestion}
  - {<<: *quic, metric: ttfb}
  - {<<: *quic, metric: relay_throughput}
  - {<<: *light, part: shared}
  - {<<: *light, part: unshared}
  - {<<: *light, part: unshared, variant: quic, baseline: kist}
  - {<<: *kist, part: today, metric: circuit_congestion}
  - {<<: *kist, part: today, metric: ttfb}
  - {<<: *kist, part: today, metric: relay_throughput}
  - {<<: *quic, part: today, metric: ttfb}

figures:
  figure-4:
    part: network
    tail: true
    panels: [kernel_out/guard, kernel_out/middle, kernel_out/exit, tor_queue/guard, tor_queue/middle, tor_queue/exit]
  figure-5b: {part: shared, panels: &classes [goodput/web-320KiB, goodput/bulk-2MiB]}
  figure-5c: {part: unshared, panels: *classes}
  figure-6: {part: network, panels: [kernel_out, tor_queue, circuit_congestion]}
  figure-7: {part: network, panels: [ttfb, ttlb/web-320KiB, ttlb/bulk-5MiB]}
  figure-8: {part: network, panels: [relay_throughput]}
  today: {part: today, panels: [circuit_congestion, ttfb, relay_throughput]}
