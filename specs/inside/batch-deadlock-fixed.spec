# Sorted batches take their common keys in the same order.
setup {
  CREATE TABLE page (path text PRIMARY KEY, views int NOT NULL);
  CREATE TABLE buffered (server int, path text);
  INSERT INTO buffered VALUES (1, '/about'), (1, '/shop'), (2, '/shop'), (2, '/about');
}

session server copies 2
  step flush {
    INSERT INTO page SELECT path, 1 FROM buffered WHERE server = :copy ORDER BY path
    ON CONFLICT (path) DO UPDATE SET views = page.views + 1
  }

expect all flush succeeds
