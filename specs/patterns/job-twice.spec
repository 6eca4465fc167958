# A worker claims the oldest waiting email in one UPDATE, with a subquery to choose it. Two workers
# choose the same one; the second waits, finds that the id still matches, and sends it again.
setup {
  CREATE TABLE email (id int PRIMARY KEY, claims int NOT NULL DEFAULT 0);
  INSERT INTO email (id) VALUES (1), (2);
}

session worker copies 2
  setup { BEGIN }
  step claim  { UPDATE email SET claims = claims + 1
                WHERE id = (SELECT min(id) FROM email WHERE claims = 0) RETURNING id }
  step commit { COMMIT }

invariant sent_once empty { SELECT * FROM email WHERE claims > 1 }

expect sometimes sent_once breaks
