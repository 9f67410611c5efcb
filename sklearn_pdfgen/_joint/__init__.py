"""The model of several features: a CDF for each, and then a mixture on their normal scores."""
