"""`python -m glmnet_bridge` is the `glmnet-bridge` command."""

from glmnet_bridge.cli.main import main

if __name__ == "__main__":
    main(prog_name="glmnet-bridge")
