"""Data of every kind, reduced to a few cells with counts or targets."""
