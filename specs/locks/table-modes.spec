# Every pair of the eight table lock modes. One session holds a mode and another asks for one with
# NOWAIT; 38 of the 64 pairs conflict.
for HELD in "ACCESS SHARE", "ROW SHARE", "ROW EXCLUSIVE", "SHARE UPDATE EXCLUSIVE", "SHARE",
  "SHARE ROW EXCLUSIVE", "EXCLUSIVE", "ACCESS EXCLUSIVE"
for WANTED in "ACCESS SHARE", "ROW SHARE", "ROW EXCLUSIVE", "SHARE UPDATE EXCLUSIVE", "SHARE",
  "SHARE ROW EXCLUSIVE", "EXCLUSIVE", "ACCESS EXCLUSIVE"

# A row per mode, with an X under each mode that it conflicts with, in the same order.
setup {
  CREATE TABLE thing ();
  CREATE VIEW conflict (mode, position, marks) AS VALUES
    ('ACCESS SHARE',           1, '.......X'),
    ('ROW SHARE',              2, '......XX'),
    ('ROW EXCLUSIVE',          3, '....XXXX'),
    ('SHARE UPDATE EXCLUSIVE', 4, '...XXXXX'),
    ('SHARE',                  5, '..XX.XXX'),
    ('SHARE ROW EXCLUSIVE',    6, '..XXXXXX'),
    ('EXCLUSIVE',              7, '.XXXXXXX'),
    ('ACCESS EXCLUSIVE',       8, 'XXXXXXXX');
}

session holder
  setup { BEGIN }
  step hold { LOCK thing IN $(HELD) MODE }
  teardown { COMMIT }

session asker
  setup { BEGIN }
  step ask { LOCK thing IN $(WANTED) MODE NOWAIT }
  teardown { COMMIT }

allow 55P03
permutation hold ask
expect { SELECT (substr(h.marks, w.position, 1) = 'X') = (:asker.succeeded = 0)
         FROM conflict h, conflict w WHERE h.mode = '$(HELD)' AND w.mode = '$(WANTED)' }
