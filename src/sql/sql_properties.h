/* The properties that SQL code may have, as inferred from its keywords and function names. The
 * inference is conservative: it allows false positives but no false negatives. The functions are
 * thread-safe. */
#pragma once

#include "base/base.h"

typedef enum : uint8_t {
    /* Effects on tables */
    SQL_PROPERTY_QUERY,
    SQL_PROPERTY_WRITE,
    SQL_PROPERTY_DEFAULTS,        /* may assign a default value to a column */
    SQL_PROPERTY_DEFAULT_KEYWORD, /* has DEFAULT, which also applies in an UPDATE */
    SQL_PROPERTY_UPSERT,
    SQL_PROPERTY_TRUNCATE,
    SQL_PROPERTY_CASCADE,
    SQL_PROPERTY_SCHEMA_CHANGE, /* DDL, or opaque code that might run DDL */
    SQL_PROPERTY_DEFINES_FUNCTION,
    SQL_PROPERTY_DYNAMIC_SQL,
    SQL_PROPERTY_QUOTED_DDL, /* a string has a DDL keyword that dynamic SQL could run */
    SQL_PROPERTY_INDIRECT,   /* runs code defined elsewhere: a cursor or deferred triggers */
    SQL_PROPERTY_TEMPORARY,

    /* Locks and transactions */
    SQL_PROPERTY_ROW_LOCK,
    SQL_PROPERTY_SKIP_LOCKED,
    SQL_PROPERTY_TABLE_LOCK,
    SQL_PROPERTY_ADVISORY_LOCK,
    SQL_PROPERTY_TRY_ADVISORY_LOCK,
    SQL_PROPERTY_SAVEPOINT,
    SQL_PROPERTY_EXCEPTION_HANDLER,
    SQL_PROPERTY_INNER_COMMIT, /* a procedure or DO block ends its transaction */
    SQL_PROPERTY_PREPARED_TRANSACTION,
    SQL_PROPERTY_SETS_ISOLATION_LEVEL,
    SQL_PROPERTY_REPEATABLE_READ,
    SQL_PROPERTY_SERIALIZABLE,
    SQL_PROPERTY_READ_ONLY,

    /* Values that the arguments and the snapshot do not determine */
    SQL_PROPERTY_CLOCK,
    SQL_PROPERTY_STATEMENT_CLOCK, /* reads a clock that advances within a transaction */
    SQL_PROPERTY_SYSTEM_CLOCK,    /* reads a clock that is not redirected to pgweave's */
    SQL_PROPERTY_SLEEP,
    SQL_PROPERTY_CTE, /* has WITH, whose subqueries run in no fixed order */
    SQL_PROPERTY_RANDOM,
    SQL_PROPERTY_RANDOM_NUMBER,   /* calls random() or another seeded generator */
    SQL_PROPERTY_UNSEEDED_RANDOM, /* calls a random generator that has no seed */
    SQL_PROPERTY_SETS_SEED,
    SQL_PROPERTY_TRANSACTION_IDS,
    SQL_PROPERTY_OTHER_TRANSACTIONS, /* sees which transactions are active or wrote a row */
    SQL_PROPERTY_ROW_VERSIONS,       /* reads xmin, xmax, cmin or cmax */
    SQL_PROPERTY_PHYSICAL_IDS,       /* reads ctid or a process id */
    SQL_PROPERTY_SERVER_STATE,       /* reads catalogs, locks or statistics */
    SQL_PROPERTY_NONDETERMINISTIC,

    /* Dependencies of the result */
    SQL_PROPERTY_COUNTS_ROWS,

    /* Session state */
    SQL_PROPERTY_SESSION_STATE, /* sets state that outlives the transaction */
    SQL_PROPERTY_TIMEOUT,
    SQL_PROPERTY_DEADLOCK_TIMEOUT,
    SQL_PROPERTY_SYNCHRONOUS_COMMIT,
    SQL_PROPERTY_SETS_CUSTOM_SETTING,
    SQL_PROPERTY_READS_SETTING,
    SQL_PROPERTY_SIGNAL,
    SQL_PROPERTY_NOTIFY,
    SQL_PROPERTY_LISTEN,
    SQL_PROPERTY_OPAQUE_DO_BLOCK, /* is not PL/pgSQL, or has escapes that cannot be decoded */
    SQL_PROPERTY_USER_CODE,       /* runs a user-defined function or a DO block */

    /* Constructs in which a parameter cannot replace a literal */
    SQL_PROPERTY_COLUMN_NUMBERS, /* an integer may denote a column, as in ORDER BY 1 */
    SQL_PROPERTY_WHERE_CLAUSE,   /* has WHERE, which may be an index predicate */
} SqlProperty;

/* The built-in value generators for which pgweave has deterministic replacements. */
#define CLOCK_KEYWORDS "current_timestamp current_time localtimestamp localtime"
#define CLOCK_FUNCTIONS "now transaction_timestamp statement_timestamp"
#define UUID_FUNCTIONS "gen_random_uuid uuid_generate_v4 uuidv4"

/* Returns the SqlProperty set of the lowercase `name`. `is_called` is true if an opening
 * parenthesis follows the name. */
BitSet sql_get_name_properties(const char *name, bool is_called);

/* Returns the SqlProperty set of a call of the function `name`, whose source is not available.
 * `volatility` is the function's pg_proc.provolatile. */
BitSet sql_get_c_function_properties(const char *name, bool is_built_in, char volatility);
