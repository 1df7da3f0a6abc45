"""An exact count of the rows of any system, and of those that are not where they belong."""
