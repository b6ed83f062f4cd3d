"""One reader for each format of file. Each gives a `Source`, and `_choose` picks it."""
