# The way of most ORMs: look, insert under a savepoint, and on a duplicate key look again. The loser's
# first look is stale, but all that its caller learns is the id, and that is the winner's.
setup { CREATE TABLE tag (id serial PRIMARY KEY, label text NOT NULL UNIQUE) }

session request copies 2
  setup { BEGIN }
  step find      { SELECT id FROM tag WHERE label = 'urgent' } into id
  step savepoint { SAVEPOINT creating } when { :id IS NULL }
  step create    { INSERT INTO tag (label) VALUES ('urgent') RETURNING id } into id when { :id IS NULL } catch 23505
  step recover   { ROLLBACK TO creating } when { :sqlstate = '23505' }
  step refind    { SELECT id FROM tag WHERE label = 'urgent' } into id when { :id IS NULL }
  step commit    { COMMIT }
  answer { :id }

expect all request succeeds
expect sometimes one create fails 23505
expect { :request1.id = :request2.id }
