"""A coordinator whose partitions are postgres_fdw tables. A bucket is a partition."""
