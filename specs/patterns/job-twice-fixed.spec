# The subquery locks the email that it chooses and skips locked ones, so each worker gets its own.
setup {
  CREATE TABLE email (id int PRIMARY KEY, claims int NOT NULL DEFAULT 0);
  INSERT INTO email (id) VALUES (1), (2);
}

session worker copies 2
  setup { BEGIN }
  step claim  { UPDATE email SET claims = claims + 1
                WHERE id = (SELECT id FROM email WHERE claims = 0 ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED)
                RETURNING id }
  step commit { COMMIT }

invariant sent_once empty { SELECT * FROM email WHERE claims > 1 }

expect all claim affects 1
