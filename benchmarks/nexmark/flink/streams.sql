-- What every query starts from. Each creates a view called answer.
-- A time is microseconds, and rt is ts as Flink's event time. Only the queries that need a watermark pay for one.
CREATE TABLE person (
    id BIGINT, name STRING, email STRING, card STRING, city STRING, state STRING, ts BIGINT, rt TIMESTAMP(3), extra STRING)
WITH ('connector' = 'runner');

CREATE TABLE auction (
    id BIGINT, item STRING, description STRING, initial_bid BIGINT, reserve BIGINT,
    ts BIGINT, rt TIMESTAMP(3), expires BIGINT, seller BIGINT, category BIGINT, extra STRING)
WITH ('connector' = 'runner');

CREATE TABLE bid (
    auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, ts BIGINT, rt TIMESTAMP(3), extra STRING)
WITH ('connector' = 'runner');
