"""The table estimators and their explanations."""
