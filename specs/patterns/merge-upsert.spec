# MERGE looks like an upsert, but it decides between UPDATE and INSERT from its snapshot. Two of them
# both choose INSERT, and the second fails on the unique index.
isolation all
requires { current_setting('server_version_num')::int >= 150000 }

setup { CREATE TABLE visits (page text PRIMARY KEY, total int NOT NULL) }

session visitor copies 2
  setup { BEGIN }
  step count  { MERGE INTO visits USING (SELECT 'home' AS wanted) AS hit ON page = wanted
                WHEN MATCHED THEN UPDATE SET total = total + 1
                WHEN NOT MATCHED THEN INSERT VALUES (wanted, 1) }
  step commit { COMMIT }

invariant all_counted { SELECT total = :succeeded FROM visits }

expect at rc, rr: sometimes one count fails 23505
expect at ser: sometimes one count fails 40001
