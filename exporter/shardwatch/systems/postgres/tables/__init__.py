"""What every layout reads of its primaries: their tables' sizes and definitions, and how the servers are set up."""
