# Two doctors are on call, and each asks for the night off. Each counts two on call and leaves.
# They change different rows, so no lock stops them, and the ward ends up with nobody.
isolation all

setup {
  CREATE TABLE shift (doctor int PRIMARY KEY, on_call boolean NOT NULL);
  INSERT INTO shift VALUES (1, true), (2, true);
}

session doctor copies 2
  setup { BEGIN }
  step count  { SELECT count(*) FROM shift WHERE on_call } into present
  step leave  { UPDATE shift SET on_call = false WHERE doctor = :copy } when { :present > 1 }
  step commit { COMMIT }

invariant staffed { SELECT bool_or(on_call) FROM shift }

expect at rc, rr: sometimes staffed breaks
expect at rc, rr: sometimes anomaly "write skew"
expect at ser: sometimes one doctor fails 40001
expect at ser: never anomaly
