# One statement adds a city or else selects it. The loser of a race adds nothing, and its snapshot
# is too old to show the winner's row, so it gets no id at all.
setup { CREATE TABLE city (id serial PRIMARY KEY, name text NOT NULL UNIQUE) }

session importer copies 2
  step find_or_add {
    WITH added AS (INSERT INTO city (name) VALUES ('Lyon') ON CONFLICT (name) DO NOTHING RETURNING id)
    SELECT id FROM added UNION SELECT id FROM city WHERE name = 'Lyon'
  }

expect sometimes one find_or_add affects 0
expect sometimes anomaly
