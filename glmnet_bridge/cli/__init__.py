"""The glmnet-bridge command."""
