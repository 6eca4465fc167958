# Declared STABLE, the function reads everything in the snapshot of the statement that calls it.
setup {
  CREATE TABLE depot (name text PRIMARY KEY, crates int NOT NULL);
  INSERT INTO depot VALUES ('north', 8), ('south', 2);
  CREATE FUNCTION stocktake() RETURNS int STABLE LANGUAGE plpgsql AS $$
  DECLARE north int; south int;
  BEGIN
    SELECT crates INTO north FROM depot WHERE name = 'north';
    SELECT crates INTO south FROM depot WHERE name = 'south';
    RETURN north + south;
  END $$;
}

session clerk
  step count { SELECT stocktake() }

session driver
  step haul { UPDATE depot SET crates = 5 }

expect count returns { VALUES (10) }
