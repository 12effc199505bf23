import subprocess
import sys

import pytest

import glmnet_bridge as gb
from glmnet_bridge.cli.main import COMMANDS
from glmnet_bridge.core.errors import warn
from tests.cli.running import run, run_json


def test_help_loads_no_heavy_library():
    code = (
        "import sys; from glmnet_bridge.cli.main import COMMANDS, main\n"
        "for command in [[], *([name] for name in COMMANDS)]:\n"
        "    main([*command, '--help'], standalone_mode=False)\n"
        "sys.exit(', '.join(sys.modules.keys() & {'numpy', 'pandas', 'pydantic'}) or None)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("Usage:") == 1 + len(COMMANDS)


def test_the_package_runs_as_a_module():
    assert gb.__version__ in subprocess.check_output(
        [sys.executable, "-m", "glmnet_bridge", "--version"], text=True
    )


def test_a_misspelt_command_gets_the_nearest():
    assert "Did you mean 'sweep'" in run("swep", 2).stderr


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (gb.InputError("why"), 2),
        (gb.LeakageError("why"), 3),
        (gb.HoldoutError("why"), 4),
        (gb.EngineUnavailableError("why"), 5),
        (gb.EngineError("why"), 6),
        (PermissionError("why"), 8),
        (MemoryError(), 8),
        (KeyboardInterrupt(), 130),
    ],
)
def test_each_kind_of_failure_has_a_code_and_a_message(monkeypatch, error, code):
    def fail():
        warn("once")
        warn("once")
        raise error

    monkeypatch.setattr(gb, "install_r", fail)
    *_, warning, message = (stderr := run("install-r", code).stderr).splitlines()
    assert (warning, stderr.count("once")) == ("Warning: once", 1)
    assert message.startswith(f"Error: {error}" if code != 130 else "Interrupted")


def test_doctor_without_r_names_the_remedy(monkeypatch, tmp_path):
    monkeypatch.setenv("GLMNET_BRIDGE_R_DIR", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    for name in ("R_HOME", "GLMNET_BRIDGE_R"):
        monkeypatch.delenv(name, raising=False)
    assert "glmnet-bridge install-r" in run("doctor").stdout
    assert run_json("doctor --require-r", 5)["default_engine"] == "python"


def test_doctor_with_r(needs_r):
    assert needs_r.version in run("doctor --require-r").stdout
