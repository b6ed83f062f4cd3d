"""From cells as they were typed to values: a survey of each column decides its reading."""
