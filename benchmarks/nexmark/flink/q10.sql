SET 'table.exec.mini-batch.enabled' = 'false';

CREATE VIEW answer AS
SELECT auction, bidder, price, ts, extra, DATE_FORMAT(rt, 'yyyy-MM-dd') AS `day`, DATE_FORMAT(rt, 'HH:mm') AS `minute` FROM bid;

CREATE TABLE filed (auction BIGINT, bidder BIGINT, price BIGINT, ts BIGINT, extra STRING, `day` STRING, `minute` STRING)
WITH ('connector' = 'filesystem', 'path' = 'filed', 'format' = 'json', 'sink.rolling-policy.file-size' = '16MB');

INSERT INTO filed SELECT * FROM answer;
