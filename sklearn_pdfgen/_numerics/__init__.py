"""Numerical routines that know nothing of distributions."""
