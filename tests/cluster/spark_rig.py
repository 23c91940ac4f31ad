"""Spark and DuckDB, from their conda environment. Spark listens only on loopback."""

import json
import os
import signal
import subprocess
from contextlib import suppress

from server_rig import BUILD, CACHE, ROOT

JOB = ROOT / "backend/spark"
CONDA = CACHE / "spark"
SPARK_TIMEOUT = 1200
# These runs are too short to win back what the optimizing compiler costs, and verifying Spark's own classes
# takes a tenth of each.
JVM_FLAGS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xverify:none"
SETTINGS = {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1", "spark.master.rest.enabled": "false",
            "spark.sql.catalogImplementation": "in-memory", "spark.sql.shuffle.partitions": "2",
            "spark.driver.extraJavaOptions": JVM_FLAGS, "spark.executor.extraJavaOptions": JVM_FLAGS,
            # Or the first executor could do all the work before the second is up.
            "spark.scheduler.minRegisteredResourcesRatio": "1",
            "spark.scheduler.maxRegisteredResourcesWaitingTime": "600s", "spark.cores.max": "2"}

DUCKDB = """
import duckdb, json, sys
link = duckdb.connect(config={"autoinstall_known_extensions": False})
link.execute(open(sys.argv[1]).read())
print(json.dumps([link.execute(query).fetchall() for query in link.extract_statements(sys.argv[2])],
                 default=str))
"""


def spark_home(folder):
    """local-cluster's workers write under SPARK_HOME, so each run has one of its own."""
    home = folder / "spark-home"
    if not home.exists():
        home.mkdir()
        package, = {path.resolve() for path in CONDA.glob("lib/python*/site-packages/pyspark")}
        # Each process would compile the zipped pyspark in python/. Without it, they use the installed one.
        for part in ("bin", "jars"):
            (home / part).symlink_to(package / part)
    return home


def spark(program, folder, master, *arguments):
    """Runs spark-submit or spark-sql in `folder`, whatever its exit code."""
    home = spark_home(folder)
    environment = dict(os.environ)
    environment.update(SPARK_HOME=home, PYSPARK_PYTHON=CONDA / "bin/python",
                       SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="127.0.0.1", SPARK_LOCAL_DIRS=folder,
                       SPARK_SCALA_VERSION="2.13", PYTHONDONTWRITEBYTECODE="1")
    settings = [f"--conf={name}={value}" for name, value in SETTINGS.items()]
    command = [home / "bin" / program, "--master", master, *settings, *arguments]
    with subprocess.Popen(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True) as process:
        try:
            output, log = process.communicate(timeout=SPARK_TIMEOUT)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    return subprocess.CompletedProcess(command, process.returncode, output, log)


def submit(folder, master, *arguments, analyzer=BUILD / "bin/jankbox"):
    return spark("spark-submit", folder, master, JOB / "job.py", "--analyzer", analyzer, *arguments)


def python(*arguments, **options):
    """The environment's own Python."""
    return subprocess.run([CONDA / "bin/python", "-B", *arguments], capture_output=True,
                          text=True, timeout=SPARK_TIMEOUT, **options)


def duckdb(output, script):
    """The rows of each statement, with the example views in place."""
    done = python("-c", DUCKDB, JOB / "queries/tables.duckdb.sql", script, cwd=output)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
