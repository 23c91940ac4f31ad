-- Views for DuckDB, run in the job's output folder. Left to guess, DuckDB would read the build 007 as a number.
CREATE MACRO partitioned(folder) AS TABLE
  FROM read_parquet(folder || '/*/*/*.parquet', hive_types = {'date': DATE, 'build': VARCHAR});

CREATE VIEW verdicts AS FROM partitioned('verdicts');
CREATE VIEW glitches AS FROM partitioned('glitches');
CREATE VIEW ds AS FROM partitioned('streams/ds');
CREATE VIEW ds_pending AS FROM partitioned('streams/ds_pending');
CREATE VIEW app AS FROM partitioned('streams/app');
CREATE VIEW groups AS FROM read_parquet('groups/*.parquet');
