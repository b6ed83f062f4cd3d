"""Cross-validation beside baselines."""
