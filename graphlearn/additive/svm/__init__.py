"""The paper's componentwise support vector machines."""
