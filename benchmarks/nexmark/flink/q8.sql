ALTER TABLE person ADD WATERMARK FOR rt AS rt - INTERVAL '4' SECOND;
ALTER TABLE auction ADD WATERMARK FOR rt AS rt - INTERVAL '4' SECOND;

CREATE VIEW answer AS
SELECT p.id, p.name, p.window_start
FROM (
    SELECT id, name, window_start, window_end FROM TUMBLE(TABLE person, DESCRIPTOR(rt), INTERVAL '10' SECOND)
    GROUP BY id, name, window_start, window_end) p
JOIN (
    SELECT seller, window_start, window_end FROM TUMBLE(TABLE auction, DESCRIPTOR(rt), INTERVAL '10' SECOND)
    GROUP BY seller, window_start, window_end) a
    ON a.seller = p.id AND a.window_start = p.window_start AND a.window_end = p.window_end;
