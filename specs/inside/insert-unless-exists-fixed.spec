# With a unique index, the second insert waits for the first and then gives way.
setup { CREATE TABLE subscriber (email text NOT NULL UNIQUE) }

session signup copies 2
  step subscribe {
    INSERT INTO subscriber SELECT 'ann@example.com'
    WHERE NOT EXISTS (SELECT FROM subscriber WHERE email = 'ann@example.com')
    ON CONFLICT DO NOTHING
  }

invariant listed_once { SELECT count(*) = 1 FROM subscriber }

expect one subscribe affects 1
