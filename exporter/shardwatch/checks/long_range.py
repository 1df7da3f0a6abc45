"""Checks that only Prometheus can make: those on a long history, and on the exporter's own absence."""
