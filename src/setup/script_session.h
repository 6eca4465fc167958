/* Private to src/setup: runs the statements of an SQL file, adapting database names, roles and
 * settings to the scratch database. Errors are stored in *ScriptSession.error. */
#pragma once

#include "setup/setup_context.h"

/* Returns the next line of the data of a COPY, or nullptr at the end of the data. */
typedef const char *CopyLineReader(void *context);

/* The emulated psql session in which a file and its included files run. */
typedef struct {
    SetupContext context;
    Connection *connection;
    guint setup_index;
    /* Maps the name of each psql variable to its value. Borrowed. */
    GHashTable *variables;
    /* The database that the latest \connect named, or nullptr before the first \connect. */
    char *database_name;
    /* True once a statement has created schema objects or data. */
    bool has_content;
    /* True once a statement has changed the settings of the database. */
    bool has_database_settings;
    GError **error;
} ScriptSession;

/* Opens a new connection, which replaces any current one. */
[[nodiscard]] bool script_session_open_connection(ScriptSession *session);

/* Copies `database_name`. */
void script_session_set_database_name(ScriptSession *session, const char *database_name);

/* Cancels any running statement, closes the connection and frees the database name. */
void script_session_clear(ScriptSession *session);

/* Revokes SUPERUSER from the stub roles. Call after the file has run. */
[[nodiscard]] bool script_session_finish_load(const ScriptSession *session);

/* The failure of a statement, to which the caller adds the file position. */
typedef struct {
    ErrorCode code;
    char *message; /* The caller frees the message. */
    /* The offset of the error from the start of the statement, in characters. */
    long character_offset;
} ScriptFailure;

/* Runs `sql`. A COPY FROM STDIN reads its data with `read_line`. On failure, either fills
 * `*failure` or sets the session's error. */
[[nodiscard]] bool script_session_run_statement(ScriptSession *session, const char *sql,
                                                CopyLineReader *read_line, void *reader_context,
                                                ScriptFailure *failure);
