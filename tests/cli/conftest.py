from functools import partial

import pytest

from tests.support.cli import run_cli


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    """Away from a developer's own duely.toml and .duely."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def duely(stack):
    return partial(run_cli, stack)


@pytest.fixture
def alone():
    """With no settings but what the test's folder holds."""
    return partial(run_cli, None)
