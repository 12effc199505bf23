"""glmnet's functions and their results."""
