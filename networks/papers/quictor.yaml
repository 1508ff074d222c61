title: Basyoni et al. (2021), QuicTor
.network: &network
  - network.relays=50
  - network.tcp_controller=reno  # Shadow has no other
  - workload.servers=35
  - workload.web.clients=315
  - workload.bulk.clients=35
  - workload.video.length=5min
  - bootstrap=2min
  - warmup=2min
  - duration=20min
parts:
  network: {engine: kernel, together: 5, full: *network, full_engine: shadow}
  reno: {engine: kernel, together: 5, full: *network, full_engine: shadow}
  today: {engine: kernel, together: 5, full: *network, full_engine: shadow}
  leaks:
    engine: shadow
    full:
      - "network={relays: 25, relay_bandwidth: 5 Mbit, oniontrace: false}"
      - "workload.web={clients: 50}"
      - "leaks={paper: quictor, latency: 10 min}"
      - "sweep.duration=[905 s, 1005 s, 1205 s]"  # windows of 300, 400 and 600 s
      - "sweep.variants.conflux=[false, true]"
      - bootstrap=2min
      - warmup=1min
      - seeds=20

.leak: &leak {part: leaks, statistic: mean, variant: [kist, pctcp, quic, quic-fast]}
.quic-leak: &quic-leak {<<: *leak, variant: [quic, quic-fast]}
.tcp-leak: &tcp-leak {<<: *leak, variant: [kist, pctcp]}
.gain: &gain {part: network, statistic: mean, variant: quic, baseline: kist}
.web: &web {<<: *gain, metric: ttlb_with_setup, group: web-2000000B}
claims:
  - {<<: *web, published: -0.8}
  - {<<: *web, group: bulk-5000000B, published: -0.8}
  - {<<: *gain, metric: join_time, published: -0.56}  # "below 20 s" against "exceeds 45 s"
  - {<<: *gain, metric: buffering_ratio, published: -0.4}
  - {<<: *gain, metric: buffering_rate, published: -0.25}
  - {<<: *web, part: reno}
  - {<<: *web, part: today}
  - {<<: *web, variant: pctcp, published: -0.8}  # its mean is "almost the same as" QUIC's
  - {<<: *web, baseline: pctcp, published: -0.4}  # yet QUIC gains that much on it "overall"
  - {<<: *gain, metric: circuit_build, variant: pctcp}
  # "No signal" is an ROC area of a half.
  - {<<: *quic-leak, metric: latency_roc, published: 0.5, note: our figure for no signal}
  - {<<: *tcp-leak, metric: latency_roc, at_least: 0.55, note: our bound}
  - {<<: *leak, metric: latency_roc, group: control}
  - {<<: *quic-leak, metric: latency_score, at_most: 0.4}
  - {<<: *tcp-leak, metric: latency_score, at_least: 0.4}
  - {<<: *quic-leak, metric: latency_remaining, published: 1}
  - {<<: *tcp-leak, metric: latency_remaining, published: 0.25, note: published for 13 relays}
  - {<<: *quic-leak, metric: latency_entropy_lost}
  - {<<: *tcp-leak, metric: latency_entropy_lost, published: 0.89, note: published for 13 relays}
  - {<<: *quic-leak, metric: throughput_roc, published: 0.5, note: our figure for no signal}
  - {<<: *tcp-leak, metric: throughput_roc, at_least: 0.55, note: our bound}
  - {<<: *leak, metric: throughput_roc, group: control}
  - {<<: *quic-leak, metric: throughput_roc_unsigned, published: 0.5, note: our figure for no signal}
  - {<<: *tcp-leak, metric: throughput_roc_unsigned, at_least: 0.55, note: our bound}
  - {<<: *leak, metric: throughput_roc_unsigned, group: control}
  - {<<: *quic-leak, metric: throughput_peak, at_most: 0.3, note: published for 300 s or more}
  - {<<: *tcp-leak, metric: throughput_peak}
  - {<<: *leak, metric: throughput_entropy, statistic: p50}
  - {<<: *quic-leak, metric: latency_roc, baseline: kist}
  - {<<: *quic-leak, metric: throughput_roc, baseline: kist}

figures:
  figure-16: {part: leaks, panels: [latency_score, latency_score/off-path, latency_score/control]}
  figure-17: {part: leaks, panels: [throughput_entropy, throughput_score, throughput_score/control]}
  figure-11: {part: network, panels: &pages [ttfb_with_setup/web-2000000B, ttlb_with_setup/web-2000000B]}
  figure-12: {part: network, panels: [ttfb_with_setup/bulk-5000000B, ttlb_with_setup/bulk-5000000B]}
  figure-13: {part: network, panels: [join_time, buffering_ratio, buffering_rate]}
  reno: {part: reno, panels: *pages}
  today: {part: today, panels: *pages}
