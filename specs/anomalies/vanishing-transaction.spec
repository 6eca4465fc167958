# Two releases each stamp the app and then its docs. A reader that has seen a release on the app
# never finds the docs without one: a transaction that was observed does not vanish.
isolation all

setup {
  CREATE TABLE part (name text PRIMARY KEY, release int NOT NULL);
  INSERT INTO part VALUES ('app', 0), ('docs', 0);
}

session release copies 2
  setup { BEGIN }
  step stamp_app  { UPDATE part SET release = :copy WHERE name = 'app' }
  step stamp_docs { UPDATE part SET release = :copy WHERE name = 'docs' }
  step commit     { COMMIT }

session reader
  setup { BEGIN }
  step read_app  { SELECT release FROM part WHERE name = 'app' } into app
  step read_docs { SELECT release FROM part WHERE name = 'docs' } into docs
  teardown { COMMIT }

invariant still_there { SELECT :reader.docs IN (:reader.app, (SELECT max(release) FROM part)) OR :reader.app = 0 }

expect sometimes read_app returns { VALUES (1) }
allow anomaly "read skew"
