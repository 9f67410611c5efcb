"""Every check of what a user passes in. Code behind these checks trusts its input."""
