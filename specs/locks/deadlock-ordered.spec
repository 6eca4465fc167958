# The same two transfers, but each first locks both accounts in the order of their ids. One waits for
# the other, and there is no circle to get into.
setup {
  CREATE TABLE account (id int PRIMARY KEY, balance int NOT NULL);
  INSERT INTO account VALUES (1, 100), (2, 100);
}

session transfer copies 2
  setup { BEGIN }
  step lock   { SELECT id FROM account WHERE id IN (1, 2) ORDER BY id FOR UPDATE }
  step debit  { UPDATE account SET balance = balance - 10 WHERE id = :copy }
  step credit { UPDATE account SET balance = balance + 10 WHERE id = 3 - :copy }
  step commit { COMMIT }

invariant money_is_kept { SELECT sum(balance) = 200 FROM account }

expect sometimes one lock waits
expect all transfer succeeds
