-- Returns what a statement can run without naming it. Objects that users create have OIDs from
-- 16384 up.
SELECT
    -- The functions of operators and casts, unless they are in C and not volatile.
    (SELECT json_agg(proname) FROM pg_proc
     WHERE oid IN (SELECT oprcode FROM pg_operator WHERE oid >= 16384
                   UNION ALL SELECT castfunc FROM pg_cast WHERE oid >= 16384)
       AND (provolatile = 'v' OR prolang NOT IN (12, 13))),
    concat_ws(';',
        -- The constraints and defaults of domains.
        (SELECT string_agg(pg_get_constraintdef(oid), ',') FROM pg_constraint
         WHERE oid >= 16384 AND contypid <> 0),
        (SELECT string_agg(typdefault, ',') FROM pg_type WHERE oid >= 16384),
        -- The settings of the database.
        (SELECT string_agg(setconfig::text, ',') FROM pg_db_role_setting
         WHERE setdatabase = (SELECT oid FROM pg_database WHERE datname = current_database()))),
    EXISTS (SELECT FROM pg_event_trigger)
