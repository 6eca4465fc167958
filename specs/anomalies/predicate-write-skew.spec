# Two people each check that a team has no captain, and each becomes its captain. There was no row
# to lock, because both were looking for a row that did not exist yet.
isolation all

setup { CREATE TABLE captain (team int NOT NULL, player int NOT NULL) }

session player copies 2
  setup { BEGIN }
  step look      { SELECT count(*) FROM captain WHERE team = 7 } into captains
  step volunteer { INSERT INTO captain VALUES (7, :copy) } when { :captains = 0 }
  step commit    { COMMIT }

invariant one_captain { SELECT count(*) = 1 FROM captain }

expect at rc, rr: sometimes one_captain breaks
expect at rc, rr: sometimes anomaly "write skew"
expect at ser: sometimes one player fails 40001
