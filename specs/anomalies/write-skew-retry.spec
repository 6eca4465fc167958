# Serializable aborts one of the two doctors, and that one starts over. The second attempt counts a
# single colleague and stays, so both requests succeed and exactly one doctor leaves.
isolation ser

setup {
  CREATE TABLE shift (doctor int PRIMARY KEY, on_call boolean NOT NULL);
  INSERT INTO shift VALUES (1, true), (2, true);
}

session doctor copies 2 retry 1
  setup { BEGIN }
  step count  { SELECT count(*) FROM shift WHERE on_call } into present
  step leave  { UPDATE shift SET on_call = false WHERE doctor = :copy } when { :present > 1 }
  step commit { COMMIT }

invariant staffed { SELECT bool_or(on_call) FROM shift }

expect sometimes one doctor fails 40001
expect all doctor succeeds
expect one count returns { VALUES (1) }
