# An exclusion constraint states the rule itself. The second booking waits for the first and is then
# refused with 23P01, at any level. With the btree_gist extension the room can be written `room WITH =`.
isolation all

setup {
  CREATE TABLE stay (guest int NOT NULL, room int NOT NULL, nights int4range NOT NULL,
    EXCLUDE USING gist (int4range(room, room, '[]') WITH =, nights WITH &&));
}

session guest copies 2
  setup { BEGIN }
  step book   { INSERT INTO stay VALUES (:copy, 5, int4range(:copy, :copy + 3)) }
  step commit { COMMIT }

invariant one_stay { SELECT count(*) = 1 FROM stay }

expect one book fails 23P01
