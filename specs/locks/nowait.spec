# NOWAIT turns a wait into error 55P03 at once, for a table lock and for a row lock alike.
for REQUEST in "LOCK account IN SHARE MODE NOWAIT", "SELECT id FROM account FOR UPDATE NOWAIT"

setup {
  CREATE TABLE account (id int PRIMARY KEY, balance int);
  INSERT INTO account VALUES (1, 100);
}

session writer
  setup { BEGIN }
  step write  { UPDATE account SET balance = 90 }
  step commit { COMMIT }

session impatient
  step ask { BEGIN; $(REQUEST) }
  step end { COMMIT }

expect sometimes ask fails 55P03
expect sometimes ask succeeds
expect never ask waits
