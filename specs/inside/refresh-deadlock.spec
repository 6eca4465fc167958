# A dashboard reads a table and then a materialized view. The nightly job locks them the other way
# round, and a plain refresh shuts out even readers.
setup {
  CREATE TABLE sale (region text PRIMARY KEY, amount int NOT NULL);
  INSERT INTO sale VALUES ('west', 10);
  CREATE MATERIALIZED VIEW ranking AS SELECT region, amount FROM sale;
  CREATE UNIQUE INDEX ON ranking (region);
}

session dashboard
  step load { SELECT count(*) FROM sale; SELECT count(*) FROM ranking }

session nightly
  step tidy { REFRESH MATERIALIZED VIEW ranking; ALTER TABLE sale ALTER amount SET DEFAULT 0 }

expect sometimes one fails 40P01
