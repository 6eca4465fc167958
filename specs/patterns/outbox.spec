# An order and its event are written in one transaction, so there is never one without the other. A
# worker delivers the event and then marks it sent; if it loses its connection in between, it
# delivers again. The consumer remembers event ids, and so applies the event once.
setup {
  CREATE TABLE orders (id int PRIMARY KEY);
  CREATE TABLE outbox (event int PRIMARY KEY, sent boolean NOT NULL DEFAULT false);
  CREATE TABLE delivery (event int NOT NULL);
  CREATE TABLE seen (event int PRIMARY KEY);
  CREATE TABLE shipment (event int NOT NULL);
}

session shop
  setup { BEGIN }
  step place   { INSERT INTO orders VALUES (1) }
  step publish { INSERT INTO outbox VALUES (1) }
  step commit  { COMMIT }

session worker retry 1 on 08006, 08007
  step fetch   { SELECT event FROM outbox WHERE NOT sent } into event
  step send    { INSERT INTO delivery VALUES (:event) } when { :event IS NOT NULL }
  step consume { WITH new AS (INSERT INTO seen VALUES (:event) ON CONFLICT DO NOTHING RETURNING event)
                 INSERT INTO shipment SELECT event FROM new } when { :event IS NOT NULL }
  step mark    { UPDATE outbox SET sent = true WHERE event = :event } when { :event IS NOT NULL } may drop

invariant together throughout { SELECT (SELECT count(*) FROM orders) = (SELECT count(*) FROM outbox) }
invariant applied_once { SELECT (SELECT count(*) FROM shipment) = (SELECT count(*) FROM outbox WHERE sent) }

expect sometimes { SELECT count(*) = 2 FROM delivery }
