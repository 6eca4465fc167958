# A report reads two accounts of 100 while a transfer moves 20 between them. At Read Committed it can
# read one before the transfer and the other after, and report a total of 220.
isolation all

setup {
  CREATE TABLE account (id int PRIMARY KEY, balance int NOT NULL);
  INSERT INTO account VALUES (1, 100), (2, 100);
}

session report
  setup { BEGIN }
  step read_first  { SELECT balance FROM account WHERE id = 1 } into first
  step read_second { SELECT balance FROM account WHERE id = 2 } into second
  step finish      { COMMIT }

session transfer
  setup { BEGIN }
  step debit  { UPDATE account SET balance = balance - 20 WHERE id = 1 }
  step credit { UPDATE account SET balance = balance + 20 WHERE id = 2 }
  step commit { COMMIT }

invariant adds_up empty { SELECT :report.first + :report.second AS total EXCEPT SELECT 200 }

expect at rc: sometimes { :report.first + :report.second = 220 }
expect at rc: sometimes adds_up breaks
expect at rc: sometimes anomaly "read skew"
expect at rr, ser: all succeeds
