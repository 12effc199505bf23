"""Running commands in the test's own process and folder."""

import json
import shlex

from click.testing import CliRunner

from glmnet_bridge.cli.main import main


def run(line, code=0):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def run_json(line, code=0):
    return json.loads(run(f"{line} --json", code).stdout)
