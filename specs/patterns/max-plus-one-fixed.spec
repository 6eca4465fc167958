# The number comes from a counter row that is raised in the same transaction. Clerks take turns at
# that row, and unlike a sequence it leaves no gap when one of them rolls back.
isolation all

setup {
  CREATE TABLE invoice (number int NOT NULL);
  CREATE TABLE numbering (last int NOT NULL);
  INSERT INTO invoice VALUES (41);
  INSERT INTO numbering VALUES (41);
}

session clerk copies 2 retry 1
  setup { BEGIN }
  step next   { UPDATE numbering SET last = last + 1 RETURNING last } into number
  step issue  { INSERT INTO invoice VALUES (:number) }
  step commit { COMMIT }

invariant in_sequence { SELECT array_agg(number ORDER BY number) = '{41,42,43}' FROM invoice }

expect sometimes one next waits
