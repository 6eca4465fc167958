# Two servers flush their page views, each with one upsert. A statement takes its rows one by one,
# and these meet the same pages in opposite orders.
setup {
  CREATE TABLE page (path text PRIMARY KEY, views int NOT NULL);
  CREATE TABLE buffered (server int, path text);
  INSERT INTO buffered VALUES (1, '/about'), (1, '/shop'), (2, '/shop'), (2, '/about');
}

session server copies 2
  step flush {
    INSERT INTO page SELECT path, 1 FROM buffered WHERE server = :copy
    ON CONFLICT (path) DO UPDATE SET views = page.views + 1
  }

expect sometimes one flush fails 40P01
