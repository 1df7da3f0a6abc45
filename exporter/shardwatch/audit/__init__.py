"""An exact count of a Picodata cluster's rows, and of those stored on a replicaset that does not own their bucket."""
