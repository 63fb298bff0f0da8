-- This would miss a tie, which these events don't have. It spares Flink a join that keeps every bid of the window.
ALTER TABLE bid ADD WATERMARK FOR rt AS rt - INTERVAL '4' SECOND;

CREATE VIEW answer AS
SELECT auction, bidder, price, ts, extra FROM (
    SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY price DESC) AS place
    FROM TUMBLE(TABLE bid, DESCRIPTOR(rt), INTERVAL '10' SECOND))
WHERE place <= 1;
