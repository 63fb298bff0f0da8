-- The counts flow as they change, like viewd's: a window of processing time would not close before the round is over.
CREATE VIEW answer AS
SELECT bidder, slot * 10 AS window_start, slot * 10 + 10 AS window_end, COUNT(*) AS bids
FROM (SELECT bidder, UNIX_TIMESTAMP() / 10 AS slot FROM bid)
GROUP BY bidder, slot;
