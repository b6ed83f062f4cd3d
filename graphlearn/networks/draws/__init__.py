"""Multiple imputation: completed copies of some records, for Rubin's rules."""
