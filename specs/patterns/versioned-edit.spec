# Two editors open a document, think for a while outside any transaction, and save. The save names
# the version that was opened, so a stale one changes 0 rows and its editor opens the document again.
setup {
  CREATE TABLE document (id int PRIMARY KEY, version int NOT NULL, edits int[] NOT NULL);
  INSERT INTO document VALUES (1, 0, '{}');
}

session editor copies 2 retry 1
  step open { SELECT version, edits FROM document WHERE id = 1 } into version, edits
  step save { UPDATE document SET edits = :edits || :copy, version = version + 1
              WHERE id = 1 AND version = :version } retry when { :row_count = 0 }

invariant no_saved_edit_is_lost { SELECT cardinality(edits) = :succeeded FROM document }

expect sometimes { :editor1.attempt = 2 OR :editor2.attempt = 2 }
