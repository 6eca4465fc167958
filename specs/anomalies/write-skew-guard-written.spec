# The doctors first update their ward's row. At Read Committed the second waits and then counts
# afresh; at Repeatable Read the write makes the second fail with 40001. The ward stays staffed.
isolation all

setup {
  CREATE TABLE ward (id int PRIMARY KEY, changes int NOT NULL);
  CREATE TABLE shift (doctor int PRIMARY KEY, on_call boolean NOT NULL);
  INSERT INTO ward VALUES (1, 0);
  INSERT INTO shift VALUES (1, true), (2, true);
}

session doctor copies 2
  setup { BEGIN }
  step guard  { UPDATE ward SET changes = changes + 1 WHERE id = 1 }
  step count  { SELECT count(*) FROM shift WHERE on_call } into present
  step leave  { UPDATE shift SET on_call = false WHERE doctor = :copy } when { :present > 1 }
  step commit { COMMIT }

invariant staffed { SELECT bool_or(on_call) FROM shift }

expect at rc: all doctor succeeds
expect at rr, ser: sometimes one guard fails 40001
