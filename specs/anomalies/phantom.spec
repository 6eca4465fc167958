# An invoice run lists the unpaid orders twice. At Read Committed a new order can commit in between
# and appear in the second list only. No row that the run had read was changed.
isolation all

setup {
  CREATE TABLE orders (id int PRIMARY KEY, paid boolean NOT NULL);
  INSERT INTO orders VALUES (1, false);
}

session invoicing
  setup { BEGIN }
  step preview { SELECT id FROM orders WHERE NOT paid }
  step bill    { SELECT id FROM orders WHERE NOT paid }
  step commit  { COMMIT }

session customer
  step place { INSERT INTO orders VALUES (2, false) }

expect at rc: sometimes anomaly "phantom"
expect at rr, ser: never anomaly
