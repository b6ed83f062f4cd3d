"""The questions that span classes or partitions, asked of a fitted network."""
