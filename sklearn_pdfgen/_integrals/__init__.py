"""The integrating network: its derivative is fitted to a function, so its value is the integral."""
