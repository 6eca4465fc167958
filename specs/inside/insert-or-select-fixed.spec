# DO UPDATE works on the winner's row even where the snapshot cannot see it, and returns its id.
setup { CREATE TABLE city (id serial PRIMARY KEY, name text NOT NULL UNIQUE) }

session importer copies 2
  step find_or_add {
    WITH added AS (INSERT INTO city (name) VALUES ('Lyon') ON CONFLICT (name) DO UPDATE SET name = excluded.name RETURNING id)
    SELECT id FROM added UNION SELECT id FROM city WHERE name = 'Lyon'
  }

expect all find_or_add affects 1
