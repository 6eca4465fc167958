# The row is loaded FOR UPDATE, so the second request waits and loads what the first has saved.
setup {
  CREATE TABLE profile (id int PRIMARY KEY, email text, theme text);
  INSERT INTO profile VALUES (1, 'old', 'light');
}

session request copies 2
  setup { BEGIN }
  step load   { SELECT email, theme FROM profile WHERE id = 1 FOR UPDATE } into email, theme
  step save   { UPDATE profile SET email = CASE :copy WHEN 1 THEN 'new' ELSE :email END,
                                   theme = CASE :copy WHEN 2 THEN 'dark' ELSE :theme END WHERE id = 1 }
  step commit { COMMIT }

invariant both_changes_kept { SELECT email = 'new' AND theme = 'dark' FROM profile }

expect sometimes one load waits
