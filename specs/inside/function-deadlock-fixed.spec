# The function begins by locking both players, the lower id first.
setup {
  CREATE TABLE player (id int PRIMARY KEY, coins int NOT NULL);
  INSERT INTO player VALUES (1, 5), (2, 5);
  CREATE FUNCTION tip(giver int, taker int) RETURNS void LANGUAGE plpgsql AS $$
  BEGIN
    PERFORM FROM player WHERE id IN (giver, taker) ORDER BY id FOR UPDATE;
    UPDATE player SET coins = coins - 1 WHERE id = giver;
    UPDATE player SET coins = coins + 1 WHERE id = taker;
  END $$;
}

session player copies 2
  step tip { SELECT tip(:copy, 3 - :copy) }

expect all tip succeeds
