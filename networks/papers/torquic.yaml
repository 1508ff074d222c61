# The plan of our own study, fixed before its runs. docs/results.md reports every claim below.
#
# Primary endpoint: the geometric mean of web TTLB in `headline`, for quic and for quic-fast, each
# against kist. Each interval is to be within ±5%. If five seeds do not give that, seeds are added
# once, by `seeds_needed`: the width decides, and never the estimate. That made it seven.
# Margin: a tie is an interval wholly within 5%, and a win or a loss one that excludes no change.
# Seeds: from 201. Loads were set, and the variants tuned, on seeds below 200.
# Two changes came after results were seen: the headline's samples of relays are `balanced`, and
# QUIC's Reno fills its window to the nearest packet after a loss, which was tested on seeds 101-104.
# `lossy` and `sysctl` were too heavy for two cores, and so have no bulk clients, shorter runs and
# fresh seeds. `torperf` and its claims were added after most parts had run, before its own seeds.
title: When is Tor faster over QUIC?
.more: &more [seeds=201-220]
parts:
  headline: {engine: shadow, full: [network.tornettools.scale=1%, workload.web.clients=230, workload.bulk.clients=15, seeds=201-210]}
  map: {engine: shadow, full: *more}
  map-loss: {engine: kernel, together: 2, full: *more}
  lossless: {engine: shadow, full: *more}
  lossy: {engine: kernel, together: 2, full: *more}
  sysctl: {engine: kernel, together: 2, full: *more}
  linux: {engine: kernel, full: *more}
  torperf: {engine: shadow, full: *more}

.web: &web {metric: ttlb, group: web, statistic: geomean, variant: [quic, quic-fast], baseline: kist}
.all: &all {<<: *web, part: headline, variant: [vanilla, kist-fast, quic, quic-fast]}
.map: &map {<<: *web, part: map}
.loss: &loss {<<: *web, part: map-loss}
.lossless: &lossless {<<: *web, part: lossless}
.lossy: &lossy {<<: *web, part: lossy}
.sysctl: &sysctl {<<: *web, part: sysctl, variant: kist, baseline_at: {case: reno}}
.live: &live {part: torperf, metric: ttlb_with_setup, variant: kist}
claims:
  - {<<: *web, part: headline, primary: true}
  - {<<: *all, variant: [vanilla, kist-fast]}
  - {<<: *all, variant: quic-fast, baseline: kist-fast}
  - {<<: *all, metric: ttfb}
  - {<<: *all, metric: circuit_congestion, group: all, statistic: mean}
  - {<<: *all, metric: client_goodput, group: bulk, statistic: mean}
  - {<<: *all, metric: relay_throughput, group: all, statistic: mean}

  - {<<: *map, at: {case: slow-light}, cell: [2 Mbit, light]}
  - {<<: *map, at: {case: slow-heavy}, cell: [2 Mbit, heavy]}
  - {<<: *map, at: {case: medium-light}, cell: [20 Mbit, light]}
  - {<<: *map, at: {case: medium-heavy}, cell: [20 Mbit, heavy]}
  - {<<: *map, at: {case: fast-light}, cell: [100 Mbit, light]}
  - {<<: *map, at: {case: fast-heavy}, cell: [100 Mbit, heavy]}
  - {<<: *loss, at: {case: slow, network.loss: 0.001}, cell: [2 Mbit, 0.1% loss]}
  - {<<: *loss, at: {case: slow, network.loss: 0.01}, cell: [2 Mbit, 1% loss]}
  - {<<: *loss, at: {case: medium, network.loss: 0.001}, cell: [20 Mbit, 0.1% loss]}
  - {<<: *loss, at: {case: medium, network.loss: 0.01}, cell: [20 Mbit, 1% loss]}
  - {<<: *loss, at: {case: fast, network.loss: 0.001}, cell: [100 Mbit, 0.1% loss]}
  - {<<: *loss, at: {case: fast, network.loss: 0.01}, cell: [100 Mbit, 1% loss]}

  - {<<: *lossless, variant: [kist-global, pctcp, quic, quic-fast]}
  - {<<: *lossless, variant: [quic-one-stream, kist-deadlines], baseline: kist-global}
  - {<<: *lossless, variant: quic, baseline: quic-one-stream}
  - {<<: *lossless, variant: [quic-cubic, quic-restart], baseline: quic}
  - {<<: *lossless, variant: kist-fast, baseline: kist-deadlines}
  - {<<: *lossless, variant: quic-fast, baseline: kist-fast}
  - {<<: *lossy, variant: [kist-nodelay, quic, quic-fast]}
  - {<<: *lossy, variant: [kist-global, pctcp], baseline: kist-nodelay}
  - {<<: *lossy, variant: [quic-one-stream, kist-deadlines], baseline: kist-global}
  - {<<: *lossy, variant: quic, baseline: quic-one-stream}
  - {<<: *lossy, variant: [quic-cubic, quic-no-restart], baseline: quic}
  - {<<: *lossy, variant: kist-fast, baseline: kist-deadlines}
  - {<<: *lossy, variant: quic-fast, baseline: kist-fast}
  - {<<: *sysctl, at: {case: no-restart}}
  - {<<: *sysctl, at: {case: cubic}}
  - {<<: *sysctl, at: {case: bbr}}

  - {<<: *web, part: linux, variant: [kist-nodelay, quic, quic-fast]}
  - {<<: *web, part: linux, baseline: kist-nodelay}

  # Torperf in 2019, from Tor Metrics. Its times include the stream's set-up.
  - {<<: *live, group: perf-1MiB, published: 3.35, note: the load is fitted to this}
  - {<<: *live, group: probe, published: 1.23}
  - {<<: *live, group: perf-5MiB, published: 11.06}
  - {<<: *live, group: probe, metric: circuit_rtt, published: 0.40}
  - {<<: *live, group: probe, metric: failure_rate, statistic: mean, published: 0.085}

figures:
  headline: {part: headline, panels: [ttfb/web, ttlb/web, circuit_congestion, goodput/bulk]}
