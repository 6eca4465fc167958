# A planner asks for parcels of exactly 30 kg and finds none, then for all above 25 kg. At Read
# Committed a 30 kg parcel can commit in between, so the two answers contradict each other.
isolation all

setup {
  CREATE TABLE parcel (id int PRIMARY KEY, kilos int NOT NULL);
  INSERT INTO parcel VALUES (1, 10), (2, 20);
}

session planner
  setup { BEGIN }
  step exactly { SELECT count(*) FROM parcel WHERE kilos = 30 } into exact
  step above   { SELECT count(*) FROM parcel WHERE kilos > 25 } into heavy
  step commit  { COMMIT }

session sender
  step send { INSERT INTO parcel VALUES (3, 30) }

invariant answers_agree { SELECT :planner.exact = :planner.heavy }

expect at rc: sometimes answers_agree breaks
