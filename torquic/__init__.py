"""Tor over QUIC, measured against KIST and vanilla Tor."""

__version__ = "0.1.0"
