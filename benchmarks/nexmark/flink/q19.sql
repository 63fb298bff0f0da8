CREATE VIEW answer AS
SELECT * FROM (
    SELECT auction, bidder, price, channel, url, ts, extra,
           ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC, ts) AS place
    FROM bid)
WHERE place <= 10;
