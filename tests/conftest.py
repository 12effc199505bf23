"""Fixtures for every test. A test that needs R asks for `engine` or `needs_r`."""

import os
import signal

import pytest
from hypothesis import settings

import glmnet_bridge as gb
from glmnet_bridge.engines.choose import get_engine

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
# A shell starts a background job with Ctrl-C ignored, and the tests of it would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def needs_r():
    try:
        return get_engine("r").info
    except gb.EngineUnavailableError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


@pytest.fixture(params=["python", "r"])
def engine(request):
    if request.param == "r":
        request.getfixturevalue("needs_r")
    return request.param


@pytest.fixture(autouse=True)
def private_ledger(tmp_path, monkeypatch):
    monkeypatch.setenv("GLMNET_BRIDGE_LEDGER", str(tmp_path / "ledger.sqlite"))
