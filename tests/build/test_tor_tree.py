import os
import subprocess
import tarfile

import pytest

from torquic import build
from torquic.build import cache, crates, tarball, tor_tree
from torquic.errors import PrerequisiteError


def patch(old, new):
    return f"--- a/src/a.c\n+++ b/src/a.c\n@@ -1 +1 @@\n-{old}\n+{new}\n".encode()


@pytest.fixture
def unpack(cache_folder, tmp_path):
    cache.write_sources({"src/a.c": b"stock\n"}, tmp_path / "tor-1")
    with tarfile.open(tmp_path / "tor.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "tor-1", "tor-1")

    def unpack(files):
        pin = {"version.toml": b'version = "1"\nsha256 = ""'}
        cache.write_sources(pin | files, tmp_path / "tor-patch")
        (tmp_path / "tree").mkdir()
        recipe = tor_tree.Recipe.read(tmp_path / "tor-patch")
        assert recipe.release == tarball.Release("1", "")
        tor_tree.unpack(recipe, tmp_path / "tor.tar.gz", tmp_path / "tree")
        return cache.read_sources(tmp_path / "tree/src")

    return unpack


def test_patches_apply_in_order_and_our_files_are_laid_over(unpack):
    series = {"patches/2.patch": patch("one", "two"), "patches/1.patch": patch("stock", "one")}
    assert unpack(series | {"src/ours/b.c": b"b"}) == {"a.c": b"two\n", "ours/b.c": b"b"}


def test_a_patch_that_does_not_fit_is_named(unpack):
    with pytest.raises(PrerequisiteError, match=r"Applying 1-bad\.patch failed"):
        unpack({"patches/1-bad.patch": patch("something else", "one")})


def test_only_changed_files_look_new_to_make(tmp_path):
    tree = tmp_path / "tree"
    versions = [{"same": b"1", "edited": b"1", "gone": b"1"}, {"same": b"1", "edited": b"2"}]
    for when, sources in enumerate(versions, start=1):
        source = tmp_path / str(when)
        cache.write_sources(sources, source)
        for name in sources:
            os.utime(source / name, (when, when))
        tor_tree.synchronise(source, tree)
        (tree / f"{when}.o").touch()
    assert (tree / "same").stat().st_mtime == 1
    assert (tree / "edited").read_bytes() == b"2"
    assert (tree / "edited").stat().st_mtime >= (tree / "1.o").stat().st_mtime
    assert not (tree / "gone").exists()


def test_the_built_tor_runs_from_its_folder_and_boringssl_stays_private():
    tor = build.tor()
    assert "0.4.9.11" in subprocess.check_output([tor, "--version"], env={}, text=True)
    assert os.access(tor.with_name("tor-gencert"), os.X_OK)
    command = ["nm", "-D", "--defined-only", tor.with_name(crates.LINK_LIBRARY)]
    exports = [
        line.split()[-1] for line in subprocess.check_output(command, text=True).splitlines()
    ]
    assert exports
    assert [name for name in exports if name.startswith(("SSL_", "EVP_", "CRYPTO_"))] == []
