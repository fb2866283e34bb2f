import pytest

from programs import Numdip
from storage import Minio

PORTED = 'number,lrn,carrier_id\n2025550143,3035550100,12\n2025550166,"D2;>!\r\nVia: x",13\n'


@pytest.fixture
def numdip(tmp_path):
    """A store whose table `ported` has one plain routing number and one awkward one."""
    numdip = Numdip(tmp_path)
    numdip.load("ported", PORTED, "--key", "number", "--region", "US")
    return numdip


@pytest.fixture
def ports(numdip):
    with numdip.serving() as ports:
        yield ports


@pytest.fixture
def minio(tmp_path, monkeypatch):
    """A server that is not yet running, which every program that the test starts is told of."""
    minio = Minio(tmp_path)
    for name, value in minio.environment.items():
        monkeypatch.setenv(name, value)
    return minio
