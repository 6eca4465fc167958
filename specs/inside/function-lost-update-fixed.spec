# The function locks the card as it reads it, so the second till waits and reads what is left.
setup {
  CREATE TABLE card (points int NOT NULL);
  INSERT INTO card VALUES (100);
  CREATE FUNCTION redeem(cost int) RETURNS void LANGUAGE plpgsql AS $$
  DECLARE held int;
  BEGIN
    SELECT points INTO held FROM card FOR UPDATE;
    UPDATE card SET points = held - cost;
  END $$;
}

session till copies 2
  step redeem { SELECT redeem(30) }

invariant both_charged { SELECT points = 40 FROM card }

expect sometimes one redeem waits
