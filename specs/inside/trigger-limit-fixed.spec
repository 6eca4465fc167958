# The trigger locks the course before it counts, and the count then has a newer snapshot.
setup {
  CREATE TABLE course (id int PRIMARY KEY, places int NOT NULL);
  CREATE TABLE enrolment (course int NOT NULL, student int NOT NULL);
  INSERT INTO course VALUES (1, 1);
  CREATE FUNCTION refuse_if_full() RETURNS trigger LANGUAGE plpgsql AS $$
  DECLARE room int;
  BEGIN
    SELECT places INTO room FROM course WHERE id = NEW.course FOR UPDATE;
    IF (SELECT count(*) FROM enrolment WHERE course = NEW.course) >= room THEN
      RETURN NULL;
    END IF;
    RETURN NEW;
  END $$;
  CREATE TRIGGER refuse_if_full BEFORE INSERT ON enrolment FOR EACH ROW EXECUTE FUNCTION refuse_if_full();
}

session student copies 2
  step enrol { INSERT INTO enrolment VALUES (1, :copy) }

invariant not_overfull { SELECT count(*) <= 1 FROM enrolment }

expect one enrol affects 1
