"""A belief to an answer. `_base` is the protocol, and `_kinds` picks a class's decoder.

- Labels: `_labels`.
- Numbers and vectors: `_values`, with `_regression` and `_coordinates`.
- Sets and sequences: the folders of those names.
- Any other object: `_candidates`.
- Shared by several: `_stack` and `_top_k`.
"""
