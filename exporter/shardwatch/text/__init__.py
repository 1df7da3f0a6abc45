"""Numbers, names and durations, to and from text."""
