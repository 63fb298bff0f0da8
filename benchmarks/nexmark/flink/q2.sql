SET 'table.exec.mini-batch.enabled' = 'false';

CREATE VIEW answer AS
SELECT auction, price FROM bid WHERE MOD(auction, 123) = 0;
