# A client's COMMIT took effect, but the reply was lost. Support looks the order up on a standby that
# has not replayed it yet, and wrongly reports that it was never placed.
standby async

setup { CREATE TABLE orders (key text PRIMARY KEY) }

session client
  step place { INSERT INTO orders VALUES ('k1') } may drop

session support on standby
  step look_up { SELECT count(*) FROM orders WHERE key = 'k1' }

invariant committed { SELECT count(*) = 1 FROM orders }

permutation pause replay place(drop after) look_up resume replay
expect look_up returns { VALUES (0) }

permutation place(drop after) look_up
expect look_up returns { VALUES (1) }
