setup { CREATE TABLE orders (key text PRIMARY KEY) }

session client
  step place { INSERT INTO orders VALUES ('k1') }

session recovery
  step check  { SELECT count(*) FROM orders }
  step replay { INSERT INTO orders VALUES ('k1') ON CONFLICT DO NOTHING }

invariant one_order { SELECT count(*) = 1 FROM orders }
