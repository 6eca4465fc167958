setup {
  CREATE TABLE project (id int PRIMARY KEY);
  CREATE TABLE task (id int PRIMARY KEY, project int REFERENCES project, progress int, frozen boolean);
  INSERT INTO project VALUES (1);
  INSERT INTO task VALUES (1, 1, 0, false);
}

session worker
  setup { BEGIN }
  step halfway { UPDATE task SET progress = 50 WHERE id = 1 }
  step done    { UPDATE task SET progress = 100 WHERE id = 1 }
  step save    { COMMIT }

session manager
  setup { BEGIN }
  step lock   { SELECT id FROM project WHERE id = 1 FOR $(STRENGTH) }
  step freeze { UPDATE task SET frozen = true WHERE project = 1 }
  step commit { COMMIT }
