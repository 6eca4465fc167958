# Two guests check that a room is free for their nights, which overlap, and both book it.
isolation all

setup { CREATE TABLE stay (guest int NOT NULL, room int NOT NULL, nights int4range NOT NULL) }

session guest copies 2
  setup { BEGIN }
  step check  { SELECT count(*) FROM stay WHERE room = 5 AND nights && int4range(:copy, :copy + 3) } into clashes
  step book   { INSERT INTO stay VALUES (:copy, 5, int4range(:copy, :copy + 3)) } when { :clashes = 0 }
  step commit { COMMIT }

invariant no_overlap empty {
  SELECT a.nights, b.nights FROM stay a JOIN stay b ON a.guest < b.guest AND a.room = b.room AND a.nights && b.nights
}

expect at rc, rr: sometimes no_overlap breaks
expect at ser: sometimes one guest fails 40001
