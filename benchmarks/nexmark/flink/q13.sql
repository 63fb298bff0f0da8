SET 'table.exec.mini-batch.enabled' = 'false';

CREATE TABLE side (id BIGINT, label STRING) WITH ('connector' = 'runner');

CREATE VIEW answer AS
SELECT b.auction, b.bidder, b.price, b.ts, s.label
FROM (SELECT *, MOD(auction, CAST(10000 AS BIGINT)) AS side_id, PROCTIME() AS arrived FROM bid) b
JOIN side FOR SYSTEM_TIME AS OF b.arrived s ON s.id = b.side_id;
