"""The unit tests of the catalog, the store and all that stands on them, run again on PostgreSQL and S3."""

import os
import subprocess

from server_rig import BUILD


def test_on_postgresql_and_s3(backends, postgres, s3):
    catalog, store = backends.values()
    done = subprocess.run([BUILD / "tests/bin/backend_test", "--gtest_brief=1"],
                          env={**os.environ, "JANKBOX_TEST_CATALOG": catalog, "JANKBOX_TEST_STORE": store},
                          capture_output=True, text=True, timeout=1200)
    assert done.returncode == 0, done.stdout + done.stderr
    # They did not run on the embedded ones.
    assert postgres.number(catalog, "SELECT COUNT(*) FROM pg_tables WHERE tablename = 'bundles'") > 0
    assert any("/bundles/" in key for key in s3.keys(store))
