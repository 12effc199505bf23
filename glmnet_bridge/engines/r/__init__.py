"""The R engine: real glmnet in a worker process."""
