-- Of two bids in one millisecond, Flink keeps the one that comes later.
SET 'table.exec.deduplicate.mini-batch.compact-changes-enabled' = 'true';
ALTER TABLE bid ADD WATERMARK FOR rt AS rt - INTERVAL '4' SECOND;

CREATE VIEW answer AS
SELECT auction, bidder, price, channel, url, ts, extra FROM (
    SELECT *, ROW_NUMBER() OVER (PARTITION BY bidder, auction ORDER BY rt DESC) AS age FROM bid)
WHERE age <= 1;
