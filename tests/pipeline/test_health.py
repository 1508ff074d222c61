"""What a manifest counts as a failed download."""

from types import SimpleNamespace

from tests.analysis import synthetic as s
from torquic.runs import health
from torquic_analysis.formats.shadow import SHADOW_EPOCH_S


def test_a_markov_stream_that_times_out_idle_has_not_failed(tmp_path):
    errors = ["NONE", "STALLOUT", "TIMEOUT", "PROXY"]
    for host, size in ("markovclient1", 0), ("webclient1", s.WEB):
        lines = [s.download(n, 50, size=size, error=error) for n, error in enumerate(errors)]
        s.write(tmp_path, host, "tgen.1000.stdout", "".join(lines))
    hosts = ["markovclient1", "webclient1"]
    prepared = SimpleNamespace(
        run=SimpleNamespace(experiment=SimpleNamespace(measure_start_s=10, measure_end_s=100)),
        layout=SimpleNamespace(root=tmp_path, hosts=hosts, role=lambda _: "client"),
    )
    counts, warnings = health.downloads(prepared, SHADOW_EPOCH_S)
    assert (counts, warnings) == ({"complete": 2, "failed": 4}, ["4 of 6 downloads failed"])
