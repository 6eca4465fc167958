# A concurrent refresh lets readers through, so the dashboard can finish and release the table.
setup {
  CREATE TABLE sale (region text PRIMARY KEY, amount int NOT NULL);
  INSERT INTO sale VALUES ('west', 10);
  CREATE MATERIALIZED VIEW ranking AS SELECT region, amount FROM sale;
  CREATE UNIQUE INDEX ON ranking (region);
}

session dashboard
  step load { SELECT count(*) FROM sale; SELECT count(*) FROM ranking }

session nightly
  step tidy { REFRESH MATERIALIZED VIEW CONCURRENTLY ranking; ALTER TABLE sale ALTER amount SET DEFAULT 0 }

expect all succeeds
