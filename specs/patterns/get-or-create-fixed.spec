# A unique index, an insert that gives way to it, and a second look. Both requests end up with the
# id of the one tag. Above Read Committed the second look cannot see the winner's row, so the insert
# fails with 40001 and the request starts over.
isolation all

setup { CREATE TABLE tag (id serial PRIMARY KEY, label text NOT NULL UNIQUE) }

session request copies 2 retry 1
  setup { BEGIN }
  step create { INSERT INTO tag (label) VALUES ('urgent') ON CONFLICT (label) DO NOTHING }
  step find   { SELECT id FROM tag WHERE label = 'urgent' }
  step commit { COMMIT }

invariant one_tag { SELECT count(*) = 1 FROM tag }

expect all find returns { SELECT id FROM tag }
expect at rr, ser: sometimes one create fails 40001
