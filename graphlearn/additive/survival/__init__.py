"""The self-tuning model for a follow-up time that may be censored."""
