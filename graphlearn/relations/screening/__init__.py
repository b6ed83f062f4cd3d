"""What a fit leaves out or warns of: ids, copies, leaks and personal values."""
