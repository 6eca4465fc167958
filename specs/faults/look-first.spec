# After a lost COMMIT the client looks for its order before placing it again. That is not enough: the
# first COMMIT can still be on its way, so the retry overtakes it, sees nothing, and orders twice.
setup { CREATE TABLE orders (key text NOT NULL) }

session client retry 1 on 08006, 08007
  setup { BEGIN }
  step look   { SELECT count(*) FROM orders WHERE key = 'k1' } into found
  step place  { INSERT INTO orders VALUES ('k1') } when { :found = 0 }
  step commit { COMMIT } may drop

invariant ordered_once { SELECT count(*) = 1 FROM orders }

expect sometimes ordered_once breaks
expect sometimes look returns { VALUES (1) }
