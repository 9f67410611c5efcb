"""How far a fit can be trusted: a test of fit, and confidence bands."""
