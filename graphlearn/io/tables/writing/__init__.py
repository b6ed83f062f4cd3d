"""A table written anew (`_write`), or its own file with only the gaps changed (`_copy`)."""
