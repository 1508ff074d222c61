"""The Makefile's checks of native code: python -m torquic.build lint|test-rust|test-tor."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from torquic import resources
from torquic.build import crates, preload, tor_tree
from torquic.errors import RunError, TorquicError


def _check(command: list[str], cwd: Path, **env: str) -> None:
    if subprocess.call(command, cwd=cwd, env={**os.environ, **env}):
        raise RunError(f"`{' '.join(command)}` failed in {cwd}")


def _cargo(*arguments: str, also: tuple[Path, ...] = ()) -> None:
    for crate in (crates.link_crate(), resources.path("emulator"), *also):
        _check(["cargo", *arguments], crate, **crates.environment(crate))


def lint() -> None:
    plugin = resources.path("shadow-plugin")
    for file in sorted(plugin.glob("*/*.c")):
        flags = [*preload.FLAGS, "-Werror", "-S", "-o", os.devnull]
        _check([*preload.compiler(), *flags, str(file)], plugin)
    with tor_tree.prepared_tree(tor_tree.Recipe.read(resources.path("tor-patch"))) as tree:
        tor_tree.make("Checking our C files in Tor's tree", tree, "torquic-lint")
    fixtures = (plugin / "tests/quinn-transfer",)
    _cargo("fmt", "--check", also=(*fixtures, resources.path("tor-patch") / "fuzz"))
    _cargo("clippy", "--release", "--locked", "--all-targets", "--", "-Dwarnings", also=fixtures)


def test_rust() -> None:
    _cargo("test", "--release", "--locked", "--quiet")


def test_tor() -> None:
    with tor_tree.prepared_tree(tor_tree.Recipe.read(resources.path("tor-patch"))) as tree:
        tor_tree.make("Building Tor's unit tests", tree, "src/test/test")
        _check(["src/test/test"], tree, LD_LIBRARY_PATH=str(tree))


def main() -> int:
    checks = {"lint": lint, "test-rust": test_rust, "test-tor": test_tor}
    parser = argparse.ArgumentParser(prog="python -m torquic.build")
    parser.add_argument("check", choices=checks)
    try:
        checks[parser.parse_args().check]()
    except TorquicError as error:
        print(error, file=sys.stderr)
        return error.exit_code
    return 0


if __name__ == "__main__":
    sys.exit(main())
