"""Snapshots as metrics, JSON, text and pages, and the catalogue as alert rules."""
