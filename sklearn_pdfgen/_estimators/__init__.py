"""The estimators: they validate, and delegate."""
