-- Generates an ALTER TABLE that restates each column default of the current role's tables.
SELECT format('ALTER TABLE ONLY %s ALTER %I SET DEFAULT %s',
              adrelid::regclass, attname, pg_get_expr(adbin, adrelid))
FROM pg_attrdef
JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
JOIN pg_class c ON c.oid = adrelid
WHERE attgenerated = '' AND relkind IN ('r', 'p') AND pg_has_role(relowner, 'USAGE')
