# The next invoice number is the highest so far plus one. Two clerks compute it at the same moment,
# and two invoices go out under one number.
isolation all

setup {
  CREATE TABLE invoice (number int NOT NULL);
  INSERT INTO invoice VALUES (41);
}

session clerk copies 2
  setup { BEGIN }
  step next   { SELECT max(number) + 1 FROM invoice } into number
  step issue  { INSERT INTO invoice VALUES (:number) }
  step commit { COMMIT }

invariant numbers_differ empty { SELECT number FROM invoice GROUP BY number HAVING count(*) > 1 }

expect at rc, rr: sometimes numbers_differ breaks
expect at ser: sometimes one clerk fails 40001
