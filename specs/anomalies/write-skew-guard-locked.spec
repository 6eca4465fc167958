# The doctors first lock their ward's row, so they take turns. That cures the write skew at Read
# Committed, but not at Repeatable Read: there the second doctor's snapshot is older than the wait,
# and a row that was only locked gives the server no reason to object.
isolation rc, rr

setup {
  CREATE TABLE ward (id int PRIMARY KEY);
  CREATE TABLE shift (doctor int PRIMARY KEY, on_call boolean NOT NULL);
  INSERT INTO ward VALUES (1);
  INSERT INTO shift VALUES (1, true), (2, true);
}

session doctor copies 2
  setup { BEGIN }
  step guard  { SELECT id FROM ward WHERE id = 1 FOR UPDATE }
  step count  { SELECT count(*) FROM shift WHERE on_call } into present
  step leave  { UPDATE shift SET on_call = false WHERE doctor = :copy } when { :present > 1 }
  step commit { COMMIT }

invariant staffed { SELECT bool_or(on_call) FROM shift }

expect sometimes one guard waits
expect at rr: sometimes staffed breaks
