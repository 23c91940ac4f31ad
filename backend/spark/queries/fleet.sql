-- Example queries. Each runs as it is in Spark SQL and in DuckDB, after the views of tables.*.sql.

-- The problems that most devices have.
SELECT group_key, title, devices, count, p95_ms
FROM groups
ORDER BY devices DESC, count DESC, group_key LIMIT 10;

-- Root causes, by build. One stall may have several rows here, so this counts devices. `groups` counts stalls.
SELECT build, root_cause, count(DISTINCT machine_id) AS devices, max(duration_ms) AS worst_ms
FROM glitches
GROUP BY build, root_cause ORDER BY build NULLS LAST, root_cause;

-- Bundles and devices, day by day. A condition on date or build skips the other folders.
SELECT date, count(*) AS bundles, count(DISTINCT machine_id) AS devices
FROM verdicts WHERE date >= '2025-01-01'
GROUP BY date ORDER BY date;

-- Storage latency, by model. A bundle is known by its device and its id. Windows of one boot may overlap, so
-- each request is taken once. One that is in flight at a window's end counts only if no later window has it.
WITH seen AS (
  SELECT model, machine_id, coalesce(boot_id, bundle) AS boot, device, sector, operation, mono_ns,
         latency_ms, finished
  FROM (SELECT machine_id, bundle, device, sector, operation, mono_ns, latency_ms, true AS finished FROM ds
        UNION ALL
        SELECT machine_id, bundle, device, sector, operation, mono_ns, latency_ms, false FROM ds_pending) AS u
  JOIN verdicts USING (machine_id, bundle)),
requests AS (
  SELECT DISTINCT model, machine_id, boot, device, sector, operation, mono_ns, latency_ms
  FROM seen AS s
  WHERE finished OR NOT EXISTS (
    SELECT 1 FROM seen AS later
    WHERE later.machine_id = s.machine_id AND later.boot = s.boot AND later.device = s.device
      AND later.sector IS NOT DISTINCT FROM s.sector AND later.operation = s.operation
      AND later.mono_ns > s.mono_ns AND later.mono_ns - later.latency_ms * 1e6 <= s.mono_ns))
SELECT model, operation, count(*) AS requests, count_if(latency_ms > 100) AS over_100_ms,
       max(latency_ms) AS worst_ms
FROM requests
GROUP BY model, operation ORDER BY model NULLS LAST, operation NULLS LAST;

-- Late frames, by build and app. A frame that several windows hold is taken once.
SELECT build, app, count(*) AS frames, count_if(mono_ns - intended_start_mono_ns > budget_ns) AS late
FROM (SELECT DISTINCT v.build, a.app, machine_id, coalesce(boot_id, bundle) AS boot, tid, mono_ns,
             intended_start_mono_ns, budget_ns
      FROM app AS a JOIN verdicts AS v USING (machine_id, bundle) WHERE event = 'frame_end') AS frames
GROUP BY build, app ORDER BY build NULLS LAST, app NULLS LAST;

-- Whose requests completed during a glitch that another process's I/O caused.
SELECT command, count(DISTINCT machine_id) AS devices, sum(size) AS bytes
FROM (SELECT DISTINCT machine_id, coalesce(boot_id, bundle) AS boot, device, sector, mono_ns, command, size
      FROM glitches AS g JOIN ds USING (machine_id, bundle) JOIN verdicts USING (machine_id, bundle)
      WHERE g.root_cause = 'disk_busy'
        AND mono_ns BETWEEN g.start_mono_ns AND g.start_mono_ns + g.duration_ms * 1e6) AS requests
GROUP BY command ORDER BY bytes DESC NULLS LAST, command NULLS LAST LIMIT 10;
