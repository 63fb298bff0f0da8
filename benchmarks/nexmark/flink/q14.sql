SET 'table.exec.mini-batch.enabled' = 'false';

CREATE VIEW answer AS
SELECT auction, bidder, price,
       CASE WHEN HOUR(rt) BETWEEN 8 AND 18 THEN 'day'
            WHEN HOUR(rt) NOT BETWEEN 7 AND 19 THEN 'night'
            ELSE 'other' END AS time_of_day,
       ts, extra, CHAR_LENGTH(extra) - CHAR_LENGTH(REPLACE(extra, 'c', '')) AS letters
FROM (SELECT auction, bidder, 0.908 * CAST(price AS DECIMAL(12)) AS price, ts, rt, extra FROM bid)
WHERE price > 1000000 AND price < 50000000;
