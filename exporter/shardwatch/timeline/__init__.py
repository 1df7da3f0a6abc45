"""What happens between polls: the life of each finding, and the changes in the cluster."""
