"""Sources and checks put to work: one look at a cluster, one cluster on a clock, and all of them together."""
