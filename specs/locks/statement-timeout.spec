# statement_timeout counts the time spent waiting for a lock too. An UPDATE that waits too long for
# a row is cancelled with 57014; if the row is freed in time, it goes through.
setup {
  CREATE TABLE account (id int PRIMARY KEY, balance int);
  INSERT INTO account VALUES (1, 100);
}

session slow
  setup { BEGIN }
  step hold   { UPDATE account SET balance = balance - 10 }
  step commit { COMMIT }

session hurried
  setup { SET statement_timeout = '5s' }
  step pay { UPDATE account SET balance = balance - 1 }

invariant adds_up { SELECT balance = 90 - :hurried.succeeded FROM account }

expect sometimes pay fails 57014
expect sometimes pay waits for slow if { :hurried.succeeded = 1 }
