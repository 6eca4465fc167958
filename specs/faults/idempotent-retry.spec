# Each order carries a key that the client chose and the database holds unique. The retry finds the key
# taken, or waits for the commit that is still on its way, so there is one order whenever the connection
# drops.
setup {
  CREATE TABLE orders (key bigint PRIMARY KEY);
  CREATE SEQUENCE keys;
}

session client retry 1 on 08006, 08007
  step choose { SELECT nextval('keys') } into key
  step begin  { BEGIN } restart
  step place  { INSERT INTO orders VALUES (:key) ON CONFLICT DO NOTHING } may drop
  step commit { COMMIT } may drop

invariant ordered_once empty { SELECT count(*) - :succeeded AS extra_orders FROM orders HAVING count(*) <> :succeeded }

expect client succeeds
expect sometimes commit fails 08007
expect sometimes place waits for client
