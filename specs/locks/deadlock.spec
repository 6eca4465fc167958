# Two transfers go in opposite directions. Each locks the account it pays from and then wants the
# other's, so they wait for each other until the server cancels one with 40P01. Either can be the one.
setup {
  CREATE TABLE account (id int PRIMARY KEY, balance int NOT NULL);
  INSERT INTO account VALUES (1, 100), (2, 100);
}

session transfer copies 2
  setup { BEGIN }
  step debit  { UPDATE account SET balance = balance - 10 WHERE id = :copy }
  step credit { UPDATE account SET balance = balance + 10 WHERE id = 3 - :copy }
  step commit { COMMIT }

invariant money_is_kept { SELECT sum(balance) = 200 FROM account }

expect sometimes credit1 fails 40P01
expect sometimes credit2 fails 40P01
expect any transfer succeeds
