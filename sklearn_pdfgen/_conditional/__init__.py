"""The distribution of y given X: cross-fitted regressors, and a network for the shape around them."""
