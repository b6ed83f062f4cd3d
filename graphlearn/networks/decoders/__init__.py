"""A belief to an answer. `_base` is the protocol, and `_kinds` picks a class's decoder.

- Labels: `_labels`.
- Numbers and vectors: `_values`, with `_regression` and `_coordinates`.
- Sets: `_sets`, with `_members`, `_completion`, `_best_sets` and `_set_sample`.
- Sequences: `_sequences`, with `_tokens`, `_token_scores`, `_builder` and `_transduction`.
- Any other object: `_candidates`.
- Shared by several: `_stack` and `_top_k`.
"""
