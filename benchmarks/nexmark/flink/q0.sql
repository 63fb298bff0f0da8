SET 'table.exec.mini-batch.enabled' = 'false';

CREATE VIEW answer AS
SELECT auction, bidder, price, ts, extra FROM bid;
