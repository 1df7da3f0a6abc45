"""Is it safe to load data, to stop an instance, or to remove a replicaset? Pure functions, which no tuning changes."""
