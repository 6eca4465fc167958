# A payment request arrives twice under one key, and a third time with that key but another amount.
# The unique key lets one in. A request that agrees with the stored amount gets the stored receipt,
# whatever happened to its connection; one that does not is refused. The inserts are `whole`, which
# keeps the search of all these faults short.
setup { CREATE TABLE payment (key text PRIMARY KEY, amount int NOT NULL, receipt serial) }

session client retry 1 on 08006, 08007
  step pay    { INSERT INTO payment VALUES ('k1', 30) ON CONFLICT DO NOTHING } may drop whole
  step answer { SELECT receipt FROM payment WHERE key = 'k1' AND amount = 30 } into receipt

session duplicate
  step pay_again    { INSERT INTO payment VALUES ('k1', 30) ON CONFLICT DO NOTHING } whole
  step answer_again { SELECT receipt FROM payment WHERE key = 'k1' AND amount = 30 } into receipt

session impostor
  step pay_other    { INSERT INTO payment VALUES ('k1', 99) ON CONFLICT DO NOTHING } whole
  step answer_other { SELECT receipt FROM payment WHERE key = 'k1' AND amount = 99 } into receipt

invariant paid_once { SELECT count(*) = 1 FROM payment }

expect { :client.receipt IS NOT DISTINCT FROM :duplicate.receipt }
expect { (:client.receipt IS NULL) <> (:impostor.receipt IS NULL) }
expect sometimes answer_other affects 0
