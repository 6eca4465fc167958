# A checkout reads a price to show it and again to charge it. At Read Committed a price change can
# commit in between, and the customer pays what was never shown.
isolation all

setup {
  CREATE TABLE item (id int PRIMARY KEY, price int NOT NULL);
  INSERT INTO item VALUES (1, 10);
}

session checkout
  setup { BEGIN }
  step show   { SELECT price FROM item WHERE id = 1 }
  step charge { SELECT price FROM item WHERE id = 1 }
  step commit { COMMIT }

session manager
  step raise { UPDATE item SET price = 12 WHERE id = 1 }

expect at rc: sometimes anomaly "non-repeatable read"
expect at rr, ser: never anomaly
