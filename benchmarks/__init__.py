"""Measurements, none of them a test. scripts/benchmark runs them."""
