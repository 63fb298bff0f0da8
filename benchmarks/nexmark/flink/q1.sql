SET 'table.exec.mini-batch.enabled' = 'false';

-- A decimal of up to 18 digits is held as a long.
CREATE VIEW answer AS
SELECT auction, bidder, 0.908 * CAST(price AS DECIMAL(12)) AS price, ts, extra FROM bid;
