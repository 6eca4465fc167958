# Two players tip each other at once. Each call has updated its giver when it comes to the taker.
setup {
  CREATE TABLE player (id int PRIMARY KEY, coins int NOT NULL);
  INSERT INTO player VALUES (1, 5), (2, 5);
  CREATE FUNCTION tip(giver int, taker int) RETURNS void LANGUAGE plpgsql AS $$
  BEGIN
    UPDATE player SET coins = coins - 1 WHERE id = giver;
    UPDATE player SET coins = coins + 1 WHERE id = taker;
  END $$;
}

session player copies 2
  step tip { SELECT tip(:copy, 3 - :copy) }

expect sometimes one tip fails 40P01
