# Two workers take jobs from a queue with FOR UPDATE SKIP LOCKED. Each passes over the job that the
# other holds, so nobody waits and no job is handed out twice.
setup {
  CREATE TABLE job (id int PRIMARY KEY, runs int NOT NULL DEFAULT 0);
  INSERT INTO job (id) VALUES (1), (2);
}

session worker copies 2
  setup { BEGIN }
  step take   { SELECT id FROM job WHERE runs = 0 ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED } into job
  step work   { UPDATE job SET runs = runs + 1 WHERE id = :job }
  step commit { COMMIT }

invariant each_job_once empty { SELECT * FROM job WHERE runs <> 1 }

expect never any waits
