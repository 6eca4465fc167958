/* Adapts an SQL dump to another server, by classifying and rewriting the statements that refer to
 * the source server's databases, roles and settings. The caller frees each returned string. */
#pragma once

#include "sql/statement.h"

typedef enum : uint8_t {
    DUMP_STATEMENT_CONTENT,        /* defines objects or loads data */
    DUMP_STATEMENT_PREAMBLE,       /* configures the session or the server, not a database */
    DUMP_STATEMENT_OPTIONAL,       /* a version-specific setting, or CREATE SCHEMA public */
    DUMP_STATEMENT_PRIVILEGES,     /* ownership, grants, comments */
    DUMP_STATEMENT_ROLE_DEPENDENT, /* a policy or schema; needed even if a role is missing */
    DUMP_STATEMENT_SKIPPED,        /* creates, alters, drops or labels a database */
} DumpStatementKind;

DumpStatementKind dump_classify_statement(const Statement *statement);

/* If `sql` is ALTER DATABASE ... SET or RESET, or a GRANT or REVOKE on a database, returns `sql`
 * with `database` as its target. Returns nullptr for any other statement. */
char *dump_replace_database_name(const char *sql, const char *database);

typedef bool RolePredicate(void *context, const char *role);

/* Returns `sql`, a DUMP_STATEMENT_ROLE_DEPENDENT statement, with a substitute for each role that
 * `is_usable` rejects. Returns nullptr if all roles are usable. */
char *dump_replace_roles(const char *sql, RolePredicate *is_usable, void *context);

/* Returns the statements of the plain-format `dump`, without psql meta-commands and without the
 * dump's session settings. */
char *dump_convert_to_plain_sql(const char *dump);
