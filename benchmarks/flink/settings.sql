-- What every job starts from. A script may set any of these anew.
SET 'parallelism.default' = '1';
SET 'state.backend.type' = 'hashmap';
SET 'pipeline.object-reuse' = 'true';
SET 'execution.buffer-timeout.enabled' = 'false';
SET 'table.local-time-zone' = 'UTC';
SET 'table.exec.mini-batch.enabled' = 'true';
SET 'table.exec.mini-batch.allow-latency' = '5 s';
SET 'table.exec.mini-batch.size' = '50000';
SET 'table.exec.rank.topn-cache-size' = '1000000';

-- Each round is a restart.
SET 'restart-strategy.type' = 'fixed-delay';
SET 'restart-strategy.fixed-delay.attempts' = '1000';
SET 'restart-strategy.fixed-delay.delay' = '0 s';
