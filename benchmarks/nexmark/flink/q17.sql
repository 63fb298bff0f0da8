CREATE VIEW answer AS
SELECT auction, CAST(rt AS DATE) AS `day`,
       COUNT(*) AS bids,
       COUNT(*) FILTER (WHERE price < 10000) AS low_bids,
       COUNT(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bids,
       COUNT(*) FILTER (WHERE price >= 1000000) AS high_bids,
       MIN(price) AS min_price, MAX(price) AS max_price,
       CAST(CAST(SUM(price) AS DECIMAL(18)) / COUNT(*) AS DECIMAL(18, 2)) AS mean_price, CAST(SUM(price) AS DECIMAL(18)) AS total
FROM bid
GROUP BY auction, CAST(rt AS DATE);
