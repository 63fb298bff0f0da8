-- Flink can't close a group at a time that a column gives, so an auction counts from its first bid.
CREATE VIEW answer AS
WITH sold AS (
    SELECT a.category, MAX(b.price) AS price
    FROM auction a JOIN bid b ON b.auction = a.id AND b.ts BETWEEN a.ts AND a.expires
    GROUP BY a.id, a.category)
SELECT category, CAST(CAST(SUM(price) AS DECIMAL(18)) / COUNT(*) AS DECIMAL(18, 2)) AS mean_price
FROM sold GROUP BY category;
