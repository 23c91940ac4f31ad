import os

import pytest

from cluster_rig import Minio, Postgres

# The caller's own settings for S3 and PostgreSQL must neither be used nor get in the way.
for name in [name for name in os.environ if name.startswith(("AWS_", "PG"))]:
    del os.environ[name]


@pytest.fixture(scope="session")
def postgres_server():
    with Postgres() as started:
        yield started


@pytest.fixture(scope="session")
def s3_server():
    with Minio() as started:
        yield started


@pytest.fixture
def postgres(postgres_server):
    """Running, even if the last test stopped it and failed."""
    return postgres_server.start()


@pytest.fixture
def s3(s3_server):
    return s3_server.start()


@pytest.fixture
def backends(postgres, s3):
    """The flags for a new database and a new store."""
    return {"--catalog": postgres.new_database(), "--store": s3.new_store()}
