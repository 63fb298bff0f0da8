-- As in q4, an auction counts from its first bid.
-- Mini-batches must stay on: without them, the changes that reach the sink add up to a wrong answer.
CREATE VIEW answer AS
SELECT id, item, description, initial_bid, reserve, ts, expires, seller, category, extra, bidder, price, bid_ts, bid_extra
FROM (
    SELECT a.*, b.bidder, b.price, b.ts AS bid_ts, b.extra AS bid_extra,
           ROW_NUMBER() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.ts) AS place
    FROM auction a JOIN bid b ON b.auction = a.id AND b.ts BETWEEN a.ts AND a.expires)
WHERE place <= 1;
