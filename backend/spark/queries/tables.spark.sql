-- Views for Spark SQL, given `-d output=FOLDER`. Left to guess, Spark would read the builds 1.1 and 1.10 as one.
SET spark.sql.sources.partitionColumnTypeInference.enabled = false;

CREATE TEMPORARY VIEW verdicts USING parquet OPTIONS (path '${output}/verdicts');
CREATE TEMPORARY VIEW glitches USING parquet OPTIONS (path '${output}/glitches');
CREATE TEMPORARY VIEW ds USING parquet OPTIONS (path '${output}/streams/ds');
CREATE TEMPORARY VIEW ds_pending USING parquet OPTIONS (path '${output}/streams/ds_pending');
CREATE TEMPORARY VIEW app USING parquet OPTIONS (path '${output}/streams/app');
CREATE TEMPORARY VIEW groups USING parquet OPTIONS (path '${output}/groups');
