# Three travellers go for the same seat. Each takes it only if it is still free, in one statement,
# and gets a ticket only if that changed a row. Above Read Committed the losers retry and then find
# it taken.
isolation all

setup {
  CREATE TABLE seat (number int PRIMARY KEY, holder int);
  CREATE TABLE ticket (seat int NOT NULL, holder int NOT NULL);
  INSERT INTO seat VALUES (12, NULL);
}

session traveller copies 3 retry 1
  setup { BEGIN }
  step take   { UPDATE seat SET holder = :copy WHERE number = 12 AND holder IS NULL }
  step issue  { INSERT INTO ticket VALUES (12, :copy) } when { :row_count = 1 }
  step commit { COMMIT }

invariant ticket_matches_seat { SELECT array_agg(t.holder) = ARRAY[min(s.holder)] FROM ticket t, seat s }

expect one take affects 1
