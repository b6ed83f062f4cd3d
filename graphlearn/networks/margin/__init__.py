"""The max-margin network, solved exactly."""
