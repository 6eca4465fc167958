# Both jobs lock by id. The reminders can be sorted by date afterwards.
setup {
  CREATE TABLE invoice (id int PRIMARY KEY, due date NOT NULL);
  INSERT INTO invoice VALUES (1, '2030-06-01'), (2, '2030-01-01');
}

session export
  step lock_for_export { SELECT id FROM invoice ORDER BY id FOR UPDATE }

session reminder
  step lock_for_reminder { SELECT id FROM invoice ORDER BY id FOR UPDATE }

expect all succeeds
