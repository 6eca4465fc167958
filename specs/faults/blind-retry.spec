# The connection drops at COMMIT, so the client cannot know whether its order went through. It simply
# tries again, and if the first commit had taken effect, it has ordered twice. Under
# `pgweave stress --drop-rate 0.01` this fails and says how often.
setup { CREATE TABLE orders (id serial PRIMARY KEY) }

session client retry 1 on 08006, 08007
  setup { BEGIN }
  step place  { INSERT INTO orders DEFAULT VALUES }
  step commit { COMMIT } may drop

invariant ordered_once empty { SELECT count(*) - :succeeded AS extra_orders FROM orders HAVING count(*) <> :succeeded }

permutation place commit(drop before)
expect ordered_once holds

permutation place commit(drop after)
expect ordered_once breaks

permutation place commit(drop late) deliver commit
expect ordered_once breaks
