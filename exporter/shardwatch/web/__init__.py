"""The HTTP side of `serve`. docs/web.md describes it."""
