# At Read Committed, every statement of a volatile function gets a snapshot of its own. The clerk
# counts one depot before a haul and the other after it, and finds three crates too many.
setup {
  CREATE TABLE depot (name text PRIMARY KEY, crates int NOT NULL);
  INSERT INTO depot VALUES ('north', 8), ('south', 2);
  CREATE FUNCTION stocktake() RETURNS int VOLATILE LANGUAGE plpgsql AS $$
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

expect sometimes count returns { VALUES (13) }
expect sometimes anomaly "read skew"
