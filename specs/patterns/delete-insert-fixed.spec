# Each request first updates the playlist's own row. The second waits there, and its DELETE then sees
# the first one's songs.
isolation all

setup {
  CREATE TABLE playlist (id int PRIMARY KEY, edits int NOT NULL);
  CREATE TABLE song (playlist int NOT NULL, chosen_by int NOT NULL);
  INSERT INTO playlist VALUES (1, 0);
}

session request copies 2 retry 1
  setup { BEGIN }
  step touch  { UPDATE playlist SET edits = edits + 1 WHERE id = 1 }
  step clear  { DELETE FROM song WHERE playlist = 1 }
  step fill   { INSERT INTO song VALUES (1, :copy) }
  step commit { COMMIT }

invariant one_set { SELECT count(DISTINCT chosen_by) = 1 FROM song }

expect one clear affects 1
