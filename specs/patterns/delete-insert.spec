# Two requests each replace a playlist's songs by DELETE and then INSERT. Neither DELETE sees the
# other's new rows, so the playlist ends up with both sets.
isolation all

setup { CREATE TABLE song (playlist int NOT NULL, chosen_by int NOT NULL) }

session request copies 2
  setup { BEGIN }
  step clear  { DELETE FROM song WHERE playlist = 1 }
  step fill   { INSERT INTO song VALUES (1, :copy) }
  step commit { COMMIT }

invariant one_set { SELECT count(DISTINCT chosen_by) = 1 FROM song }

expect at rc, rr: sometimes one_set breaks
expect at ser: sometimes one request fails 40001
