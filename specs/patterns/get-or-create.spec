# Two requests look for a tag, find none, and each create it. Without a unique index, only
# Serializable notices.
isolation all

setup { CREATE TABLE tag (id serial PRIMARY KEY, label text NOT NULL) }

session request copies 2
  setup { BEGIN }
  step find   { SELECT id FROM tag WHERE label = 'urgent' } into id
  step create { INSERT INTO tag (label) VALUES ('urgent') RETURNING id } when { :id IS NULL } into id
  step commit { COMMIT }

invariant one_tag { SELECT count(*) = 1 FROM tag }

expect at rc, rr: sometimes one_tag breaks
expect at ser: sometimes one request fails 40001
