# The claim is a change to the letter itself, which makes the server test the late mailer's
# condition on the new row.
setup {
  CREATE TABLE letter (id int PRIMARY KEY, posted boolean NOT NULL DEFAULT false);
  CREATE TABLE posting (letter int NOT NULL);
  INSERT INTO letter VALUES (1);
}

session mailer copies 2
  step post {
    WITH next AS (UPDATE letter SET posted = true WHERE NOT posted RETURNING id)
    INSERT INTO posting SELECT id FROM next
  }

invariant posted_once { SELECT count(*) = 1 FROM posting }

expect one post affects 1
