"""The fault campaign: break real clusters under a workload, and compare what it saw with what shardwatch said."""
