# Two sessions each raise their own flag and then look at the other's. Whatever the order, they
# cannot both see the other's flag, because one of them would have read before a commit.
isolation all

setup {
  CREATE TABLE flag (owner int PRIMARY KEY, raised boolean NOT NULL);
  INSERT INTO flag VALUES (1, false), (2, false);
}

session side copies 2
  setup { BEGIN }
  step raise  { UPDATE flag SET raised = true WHERE owner = :copy }
  step look   { SELECT raised FROM flag WHERE owner <> :copy } into seen
  step commit { COMMIT }

invariant no_circle { SELECT (:side1.seen AND :side2.seen) IS NOT TRUE }

expect sometimes one look returns { VALUES (true) }
allow anomaly "write skew"
