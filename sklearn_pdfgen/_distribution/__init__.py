"""Fitted networks, and the distributions that users hold."""
