-- As in q4, an auction counts from its first bid.
CREATE VIEW answer AS
WITH sold AS (
    SELECT a.id, a.expires, a.seller, MAX(b.price) AS price
    FROM auction a JOIN bid b ON b.auction = a.id AND b.ts BETWEEN a.ts AND a.expires
    GROUP BY a.id, a.expires, a.seller),
ranked AS (
    SELECT *, ROW_NUMBER() OVER (PARTITION BY seller ORDER BY expires DESC, id DESC) AS age FROM sold)
SELECT seller, CAST(CAST(SUM(price) AS DECIMAL(18)) / COUNT(*) AS DECIMAL(18, 2)) AS mean_price
FROM ranked WHERE age <= 10 GROUP BY seller;
