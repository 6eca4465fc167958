# Serializable remembers what a transaction has read as SIReadLock entries in pg_locks. They block
# nobody, and they outlive the commit while an overlapping transaction is open. A sequential scan
# marks the whole table; an index scan marks only an index page and the row.
isolation all

setup {
  CREATE TABLE item (id int PRIMARY KEY, price int);
  INSERT INTO item VALUES (1, 10), (2, 20);
}

session reader
  setup { BEGIN; SET LOCAL enable_seqscan = off }
  step by_index { SELECT price FROM item WHERE id = 1 }
  step by_scan  { SELECT id FROM item WHERE price = 10 }
  step commit   { COMMIT }

session writer
  setup { BEGIN }
  step write { UPDATE item SET price = 11 WHERE id = 1 }
  teardown { COMMIT }

session observer
  step look { SELECT locktype, relation::regclass::text AS marked FROM pg_locks
              WHERE mode = 'SIReadLock' AND pid = :reader.pid }

allow anomaly
expect never any waits
expect at rc, rr: look affects 0

permutation by_scan write commit look
expect at ser: look returns { VALUES ('relation', 'item') }

permutation by_index look commit
expect at ser: look returns { VALUES ('page', 'item_pkey'), ('tuple', 'item') }
