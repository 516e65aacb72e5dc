import pytest

from tests.support.releases import FIRST_RELEASE, unpack
from tests.support.services import services


@pytest.fixture(scope="session")
def first_release(tmp_path_factory):
    return unpack(FIRST_RELEASE, tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="module")
def postgres():
    with services("-c", "fsync=off") as (postgres, _):
        yield postgres


@pytest.fixture(params=["sqlite", "postgresql"])
def storage(request):
    """The settings for a new, empty database."""
    return {} if request.param == "sqlite" else {"DATABASE_URL": request.getfixturevalue("postgres").new_database()}
