# One session sets a price and rolls back; another passes through a wrong price on its way to the
# right one. A reader sees neither value, at any level: Read Uncommitted runs as Read Committed.
isolation ru, all

setup {
  CREATE TABLE item (id int PRIMARY KEY, price int NOT NULL);
  INSERT INTO item VALUES (1, 10), (2, 20);
}

session regretful
  setup { BEGIN }
  step overprice { UPDATE item SET price = 999 WHERE id = 1 }
  step undo      { ROLLBACK }

session hesitant
  setup { BEGIN }
  step draft  { UPDATE item SET price = 0 WHERE id = 2 }
  step settle { UPDATE item SET price = 25 WHERE id = 2 }
  step commit { COMMIT }

session reader
  step look { SELECT max(price), min(price) FROM item } into highest, lowest

invariant no_aborted_read      { SELECT :reader.highest <> 999 }
invariant no_intermediate_read { SELECT :reader.lowest <> 0 }

expect sometimes look returns { VALUES (20, 10) }
expect sometimes look returns { VALUES (25, 10) }
expect never anomaly
