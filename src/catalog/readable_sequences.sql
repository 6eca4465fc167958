-- Lists the readable sequences, each with a flag that is true if the sequence caches values.
SELECT seqrelid::regclass, seqcache > 1
FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid
WHERE relpersistence <> 't' AND has_table_privilege(seqrelid, 'SELECT')
ORDER BY seqrelid
