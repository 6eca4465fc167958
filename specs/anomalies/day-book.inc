setup {
  CREATE TABLE calendar (open_day int NOT NULL);
  CREATE TABLE sale (day int NOT NULL, amount int NOT NULL);
  INSERT INTO calendar VALUES (1);
}

session till
  setup { BEGIN }
  step which_day { SELECT open_day FROM calendar } into today
  step book      { INSERT INTO sale VALUES (:today, 30) }
  step commit    { COMMIT }

session office
  step close_day { UPDATE calendar SET open_day = open_day + 1 }
