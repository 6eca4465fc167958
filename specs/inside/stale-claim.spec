# A mailer locks a letter that has no posting, and records one. Another took its snapshot earlier
# and arrives once the lock is gone. The letter's row is unchanged, so nothing is checked again.
setup {
  CREATE TABLE letter (id int PRIMARY KEY, posted boolean NOT NULL DEFAULT false);
  CREATE TABLE posting (letter int NOT NULL);
  INSERT INTO letter VALUES (1);
}

session mailer copies 2
  step post {
    WITH next AS (SELECT id FROM letter WHERE id NOT IN (TABLE posting) FOR UPDATE SKIP LOCKED)
    INSERT INTO posting SELECT id FROM next
  }

invariant posted_once { SELECT count(*) = 1 FROM posting }

expect sometimes posted_once breaks
