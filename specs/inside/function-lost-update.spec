# A function runs in one transaction, but other sessions still move between its statements. Two
# tills read the same points, and one charge is lost.
setup {
  CREATE TABLE card (points int NOT NULL);
  INSERT INTO card VALUES (100);
  CREATE FUNCTION redeem(cost int) RETURNS void LANGUAGE plpgsql AS $$
  DECLARE held int;
  BEGIN
    SELECT points INTO held FROM card;
    UPDATE card SET points = held - cost;
  END $$;
}

session till copies 2
  step redeem { SELECT redeem(30) }

invariant both_charged { SELECT points = 40 FROM card }

expect sometimes both_charged breaks
expect sometimes anomaly "lost update"
