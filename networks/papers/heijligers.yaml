title: Heijligers (2021), Tor over QUIC
.full: &full [seeds=5, duration=4min]  # at least the thesis' 100 downloads in each run
parts:
  baseline: {engine: kernel, together: 3, full: *full}
  latency:
    engine: kernel
    together: 7
    full: [seeds=5, duration=5min, "sweep.network.latency=[20ms, 50ms, 100ms]"]
  loss:
    engine: kernel
    together: 4
    full: [seeds=5, duration=4min, "sweep.network.loss=[0.02%, 0.2%, 1.99%]"]
  jitter:
    engine: kernel
    together: 10
    full: [seeds=5, duration=4min, "sweep.network.jitter=[14ms, 35ms]"]
  realistic: {engine: kernel, together: 8, full: *full}
  causes: {engine: kernel, together: 6, full: *full}
  fairness: {engine: kernel, together: 3, full: *full}
  load: {engine: kernel, full: *full}
  today: {engine: kernel, together: 6, full: *full}

.ttlb: &ttlb {metric: ttlb_with_setup, group: web-320KiB, statistic: mean, variant: quic}
.gain: &gain {<<: *ttlb, baseline: kist}
.floor: &floor {part: realistic, metric: ttfb_with_setup, group: web-320KiB, statistic: min}
claims:
  - {<<: *gain, part: baseline, published: -0.309}  # table 4
  - {<<: *gain, part: baseline, baseline: kistlite}
  # Table 5; the text gives vanilla as 40% slower.
  - {<<: *ttlb, part: latency, at: {network.latency: 0.02}, published: 0.574}
  - {<<: *ttlb, part: latency, at: {network.latency: 0.1}, published: 2.484}
  - {<<: *gain, part: latency, at: {network.latency: 0.02}, published: -0.286}
  - {<<: *gain, part: latency, at: {network.latency: 0.1}, published: -0.286}
  # Two round trips, of 16 links each.
  - {<<: *floor, variant: kist, at_least: 0.8}
  - {<<: *floor, variant: quic, at_least: 0.8}
  - {<<: *gain, part: loss, at: {network.loss: 0.002}, published: -0.354}  # table 6
  - {<<: *gain, part: loss, at: {network.loss: 0.0199}, published: -0.631}
  - {<<: *ttlb, part: jitter, at: {network.jitter: 0.035}, published: 1.288}  # table 7
  - {<<: *gain, part: jitter, at: {network.jitter: 0.035}, variant: quic-reno, baseline: quic, published: 0.326}
  - {<<: *ttlb, part: realistic, published: 1.289}  # table 8
  - {<<: *ttlb, part: realistic, variant: kist, published: 1.968}
  - {<<: *gain, part: realistic, published: -0.345}
  - {<<: *gain, part: realistic, variant: quic-restart}
  - {<<: *gain, part: realistic, baseline: quic-restart}
  - {<<: *ttlb, part: realistic, variant: quic-nh, published: 1.308}
  - {<<: *ttlb, part: realistic, variant: quic-reno, published: 1.402}
  - {<<: *ttlb, part: realistic, variant: quic-reno-nh, published: 1.403}
  - {<<: *gain, part: causes, variant: [kistlite, kist-nodelay]}
  - {<<: *gain, part: causes, variant: [kist, kist-nodelay], at: {case: no-restart}, baseline_at: {case: linux}}
  # Table 9.
  - {part: fairness, metric: goodput, statistic: mean, variant: quic, baseline: kist, published: 0.501}
  - {part: fairness, metric: fairness, group: bulk-5000KiB, statistic: mean, variant: quic, at_least: 0.998}
  - {<<: *ttlb, part: load, published: 1.384}  # table 10
  - {<<: *ttlb, part: load, variant: kist, published: 2.076}
  - {<<: *gain, part: load, published: -0.333}
  - {<<: *gain, part: today, variant: [quic, kist-nodelay]}
  - {<<: *gain, part: today, baseline: kist-nodelay}

.both: &both [ttfb_with_setup/web-320KiB, ttlb_with_setup/web-320KiB]
figures:
  figures-15-16: {part: baseline, panels: *both}
  figures-17-20: {part: latency, at: {network.latency: 0.02}, panels: *both}
  figures-18-21: {part: latency, at: {network.latency: 0.05}, panels: *both}
  figures-19-22: {part: latency, at: {network.latency: 0.1}, panels: *both}
  figures-23-26: {part: loss, at: {network.loss: 0.0002}, panels: *both}
  figures-24-27: {part: loss, at: {network.loss: 0.002}, panels: *both}
  figures-25-28: {part: loss, at: {network.loss: 0.0199}, panels: *both}
  figure-29: {part: jitter, at: {network.jitter: 0.014}, panels: [ttlb_with_setup/web-320KiB]}
  figure-30: {part: jitter, at: {network.jitter: 0.035}, panels: [ttlb_with_setup/web-320KiB]}
  figure-31: {part: realistic, panels: [ttlb_with_setup/web-320KiB]}
  figure-32: {part: fairness, panels: [ttlb_with_setup/bulk-5000KiB]}
  figures-33-34: {part: load, panels: *both}
  today: {part: today, panels: *both}
