import json
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import mnistlab

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """Keep tests away from the user's cache and decisions, and from the network."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MNISTLAB_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("MNISTLAB_DATA", str(tmp_path_factory.mktemp("decisions")))
        patch.setenv("MNISTLAB_MIRROR", "nowhere://mirror")
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("HF_HOME", str(tmp_path_factory.mktemp("huggingface")))
        yield


def named_path(variable, what):
    if not os.environ.get(variable):
        pytest.skip(f"set {variable} to {what}")
    return Path(os.environ[variable]).absolute()


@pytest.fixture(scope="session")
def data():
    return named_path("MNISTLAB_TEST_DATA", "the folder of real public files")


@pytest.fixture(scope="session")
def tensorflow_python():
    return named_path("MNISTLAB_TEST_TENSORFLOW", "a Python that has tensorflow and tensorflow-datasets")


@pytest.fixture(scope="session")
def expected(data):
    return json.loads((data / "expected.json").read_text())


@pytest.fixture(scope="session")
def fashion():
    folder = Path("/usr/share/datasets/fashion-mnist")
    if not folder.is_dir():
        pytest.skip("install Debian's dataset-fashion-mnist")
    return folder


@pytest.fixture(scope="session")
def digits(data):
    return mnistlab.load(data / "mnist")


@pytest.fixture(scope="session")
def sample():
    return mnistlab.load("sample")


def pytest_sessionfinish(session):
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and os.environ.get("MNISTLAB_TEST_ALL"):
        print("\nMNISTLAB_TEST_ALL is set, so a skipped test is a failure.")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
