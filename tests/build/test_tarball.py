import hashlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torquic.build import tarball
from torquic.errors import InputError, PrerequisiteError

CONTENT = b"a release"
RELEASE = tarball.Release("1.2.3", hashlib.sha256(CONTENT).hexdigest())


@pytest.fixture(autouse=True)
def archive(cache_folder, tmp_path, monkeypatch):
    """A machine without apt, and a folder in place of the Tor Project's archive."""
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(tarball, "ARCHIVE", tmp_path.as_uri())
    return tmp_path / "tor-1.2.3.tar.gz"


def test_a_named_tarball_is_kept_for_later(tmp_path, monkeypatch):
    (tmp_path / "mine").write_bytes(CONTENT)
    monkeypatch.setenv("TOR_TARBALL", str(tmp_path / "mine"))
    first = tarball.fetch(RELEASE)
    monkeypatch.delenv("TOR_TARBALL")
    assert tarball.fetch(RELEASE) == first
    assert first.read_bytes() == (tmp_path / "mine").read_bytes() == CONTENT


@pytest.mark.parametrize(("content", "reason"), [(b"other", "SHA-256 is"), (None, "No such file")])
def test_a_wrong_named_tarball_is_not_passed_over(archive, tmp_path, monkeypatch, content, reason):
    archive.write_bytes(CONTENT)
    if content:
        (tmp_path / "mine").write_bytes(content)
    monkeypatch.setenv("TOR_TARBALL", str(tmp_path / "mine"))
    with pytest.raises(InputError, match=f"TOR_TARBALL=.*{reason}"):
        tarball.fetch(RELEASE)


def test_a_damaged_cached_copy_is_fetched_again(archive):
    archive.write_bytes(CONTENT)
    tarball.fetch(RELEASE).write_bytes(b"damaged")
    assert tarball.fetch(RELEASE).read_bytes() == CONTENT


def test_a_tampered_download_is_refused_and_every_source_is_named(archive, cache_folder):
    archive.write_bytes(b"tampered")
    with pytest.raises(PrerequisiteError, match=r"(?s)no apt.*SHA-256 is.*set TOR_TARBALL"):
        tarball.fetch(RELEASE)
    assert list((cache_folder / "downloads").iterdir()) == []


def test_both_formats_of_apt_sources():
    lines = (
        "deb [arch=amd64] http://m/debian a main\n# deb http://off b\ndeb-src http://m/debian a\n"
    )
    assert tarball.source_entries(lines).split("\n")[:3] == [
        "deb-src [arch=amd64] http://m/debian a main",
        "# deb http://off b",
        "",
    ]
    stanza = "Types: deb deb-src\nURIs: http://deb.m/deb\n"
    assert tarball.source_entries(stanza) == "Types: deb-src\nURIs: http://deb.m/deb\n"


@given(st.lists(st.tuples(st.sampled_from(["deb ", " deb\t"]), st.text("deb-src []=:/.#"))))
def test_only_the_type_of_an_entry_changes(entries):
    converted = tarball.source_entries("\n".join(kind + rest for kind, rest in entries))
    assert converted.splitlines() == [f"deb-src{kind[-1]}{rest}" for kind, rest in entries]
