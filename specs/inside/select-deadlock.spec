# FOR UPDATE locks rows in the order in which it returns them. One job goes by id and the other by
# due date, so each can hold the invoice that the other wants next.
setup {
  CREATE TABLE invoice (id int PRIMARY KEY, due date NOT NULL);
  INSERT INTO invoice VALUES (1, '2030-06-01'), (2, '2030-01-01');
}

session export
  step lock_for_export { SELECT id FROM invoice ORDER BY id FOR UPDATE }

session reminder
  step lock_for_reminder { SELECT id FROM invoice ORDER BY due FOR UPDATE }

expect sometimes one fails 40P01
