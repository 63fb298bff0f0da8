-- A stream has no RANK, so a join finds the ties.
ALTER TABLE bid ADD WATERMARK FOR rt AS rt - INTERVAL '4' SECOND;

CREATE VIEW counted AS
SELECT window_start, window_end, auction, COUNT(*) AS bids
FROM HOP(TABLE bid, DESCRIPTOR(rt), INTERVAL '2' SECOND, INTERVAL '10' SECOND)
GROUP BY window_start, window_end, auction;

CREATE VIEW answer AS
SELECT c.window_end, c.auction, c.bids
FROM counted c
JOIN (SELECT window_start, window_end, MAX(bids) AS bids FROM counted GROUP BY window_start, window_end) most
    ON most.window_start = c.window_start AND most.window_end = c.window_end AND most.bids = c.bids;
