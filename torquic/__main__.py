"""``python -m torquic``."""

from torquic.cli import main

main()
