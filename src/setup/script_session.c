#include "setup/script_session.h"

#include "base/interrupt.h"
#include "instrument/deterministic_values.h"
#include "pg/user_sql.h"
#include "setup/dump.h"
#include "sql/sql_text.h"

/* clang-format off */
static const char SUPABASE_HINT[] =
    "\nIf this is a Supabase project, the platform provides that schema. These lines stand in for it, before `setup from`:\n"
    "  setup {\n"
    "    CREATE SCHEMA auth; CREATE SCHEMA extensions;\n"
    "    CREATE TABLE auth.users (id uuid PRIMARY KEY, email text, raw_user_meta_data jsonb, raw_app_meta_data jsonb);\n"
    "    CREATE FUNCTION auth.jwt() RETURNS jsonb STABLE RETURN nullif(current_setting('request.jwt.claims', true), '')::jsonb;\n"
    "    CREATE FUNCTION auth.uid() RETURNS uuid STABLE RETURN (auth.jwt() ->> 'sub')::uuid;\n"
    "    CREATE FUNCTION auth.role() RETURNS text STABLE RETURN auth.jwt() ->> 'role';\n"
    "    GRANT USAGE ON SCHEMA auth, extensions TO PUBLIC\n"
    "  }";
/* clang-format on */

/* The stub roles are superusers while a file loads, because a dump may switch to an owner role that
 * had all the necessary privileges on the original server. */
[[nodiscard]] static bool set_stub_roles_superuser(const ScriptSession *session,
                                                   bool is_superuser) {
    const SetupContext *context = &session->context;
    g_autoptr(GString) sql = g_string_new(nullptr);
    EACH (const char, role, context->guard->stub_roles) {
        g_string_append(sql, "UPDATE pg_authid SET rolsuper = ");
        g_string_append_printf(sql, "%s WHERE rolname = ", is_superuser ? "true" : "false");
        sql_append_literal(sql, role);
        g_string_append_c(sql, ';');
    }
    return !sql->len || connection_exec_sql(context->workspace->admin, sql->str, session->error);
}

bool script_session_open_connection(ScriptSession *session) {
    connection_free(session->connection);
    session->connection =
        workspace_open_connection(session->context.workspace, false, nullptr, session->error);
    return session->connection && set_stub_roles_superuser(session, true) &&
           deterministic_set_setup_seed(session->connection, session->setup_index, session->error);
}

void script_session_set_database_name(ScriptSession *session, const char *database_name) {
    g_free(session->database_name);
    session->database_name = g_strdup(database_name);
}

void script_session_clear(ScriptSession *session) {
    if (session->connection && session->connection->is_busy)
        connection_cancel_query(session->connection);
    g_clear_pointer(&session->connection, connection_free);
    g_clear_pointer(&session->database_name, g_free);
}

bool script_session_finish_load(const ScriptSession *session) {
    return set_stub_roles_superuser(session, false);
}

static Reply *run_copy_from_stdin(PGconn *libpq, const char *sql, CopyLineReader *read_line,
                                  void *reader_context) {
    Reply *reply = reply_new();
    PGresult *result = PQexec(libpq, sql);
    if (PQresultStatus(result) == PGRES_COPY_IN) {
        PQclear(result);
        const char *line = read_line(reader_context);
        while (line && !interrupt_is_pending() &&
               PQputCopyData(libpq, line, (int)strlen(line)) == 1)
            line = read_line(reader_context);
        PQputCopyEnd(libpq, nullptr);
        result = PQgetResult(libpq);
    }
    g_ptr_array_add(reply, result_new_from_libpq(result));
    while ((result = PQgetResult(libpq)))
        PQclear(result);
    return reply;
}

/* A dump references its owners and grantees but does not create them. Returns true if `failure`
 * reports a missing role and the role was created, which happens only on a private server. */
[[nodiscard]] static bool create_missing_role(const ScriptSession *session,
                                              const StatementResult *failure) {
    const char *const prefix = "role \"", *const suffix = "\" does not exist";
    const SetupContext *context = &session->context;
    if (!context->workspace->server || !g_str_has_prefix(failure->message, prefix) ||
        !g_str_has_suffix(failure->message, suffix))
        return false;
    g_autofree char *name = g_strndup(failure->message + strlen(prefix),
                                      strlen(failure->message) - strlen(prefix) - strlen(suffix));
    cluster_guard_add_stub_role(context->guard, name);
    g_autoptr(GString) role = g_string_new(nullptr);
    sql_append_identifier(role, name);
    /* An open transaction may not see a role that another connection creates. */
    Connection *creator = connection_get_transaction_status(session->connection) == TRANSACTION_IDLE
                              ? context->workspace->admin
                              : session->connection;
    return connection_exec_sqlf(creator, nullptr, "CREATE ROLE %s SUPERUSER", role->str);
}

static bool has_role(const ScriptSession *session, const char *role, const char *condition) {
    g_autoptr(GString) sql = g_string_new("SELECT FROM pg_catalog.pg_roles WHERE rolname = ");
    sql_append_literal(sql, role);
    g_string_append(sql, condition);
    g_autoptr(Rows) rows = connection_query_rows(session->connection, sql->str, nullptr);
    return rows && rows->row_count;
}

static bool is_existing_role(void *session, const char *role) {
    return has_role(session, role, "");
}

static bool can_assume_role(void *session, const char *role) {
    return has_role(session, role, " AND pg_has_role(oid, 'MEMBER')");
}

/* Inside a transaction, a statement that may be retried or skipped needs a savepoint. */
[[nodiscard]] static Reply *run_with_savepoint(const ScriptSession *session, const char *sql,
                                               DumpStatementKind kind) {
    Connection *connection = session->connection;
    if (connection_get_transaction_status(connection) != TRANSACTION_OPEN ||
        kind == DUMP_STATEMENT_CONTENT || kind == DUMP_STATEMENT_PREAMBLE)
        return connection_run_sql(connection, sql, session->error);
    g_autoptr(Reply) reply = connection_exec_sql(connection, "SAVEPOINT pgweave", session->error)
                                 ? connection_run_sql(connection, sql, session->error)
                                 : nullptr;
    return reply && connection_exec_sqlf(connection, session->error, "%sRELEASE pgweave",
                                         reply_get_error(reply) ? "ROLLBACK TO pgweave; " : "")
               ? g_steal_pointer(&reply)
               : nullptr;
}

/* Runs `sql`, creating or replacing missing roles. Returns an empty reply if `sql` fails and is
 * optional on this server. */
[[nodiscard]] static Reply *run_with_role_fallback(ScriptSession *session, const char *sql,
                                                   DumpStatementKind kind) {
    for (;;) {
        g_autoptr(Reply) reply = run_with_savepoint(session, sql, kind);
        const StatementResult *failure = reply_get_error(reply);
        if (!failure ||
            connection_get_transaction_status(session->connection) == TRANSACTION_FAILED)
            return g_steal_pointer(&reply);
        const bool is_role_or_privilege_error =
            !session->context.workspace->server &&
            word_list_contains(failure->sqlstate, "42704 42501 22023");
        if (kind == DUMP_STATEMENT_OPTIONAL ||
            (kind == DUMP_STATEMENT_PRIVILEGES && is_role_or_privilege_error))
            return reply_new();
        RolePredicate *is_usable =
            g_str_equal(failure->sqlstate, "42501") ? can_assume_role : is_existing_role;
        g_autofree char *replaced_sql =
            kind == DUMP_STATEMENT_ROLE_DEPENDENT && is_role_or_privilege_error
                ? dump_replace_roles(sql, is_usable, session)
                : nullptr;
        if (replaced_sql)
            return connection_run_sql(session->connection, replaced_sql, session->error);
        if (!create_missing_role(session, failure))
            return g_steal_pointer(&reply);
    }
}

static ScriptFailure build_script_failure(const StatementResult *failure) {
    const bool is_missing_supabase_schema = g_regex_match_simple(
        "^(schema \"(auth|extensions)\"|relation \"auth\\.users\") does not exist",
        failure->message, G_REGEX_RAW, 0);
    return (ScriptFailure){result_is_server_fault(failure) ? ERROR_SERVER : ERROR_INPUT,
                           g_strdup_printf("setup failed: %s (SQLSTATE %s)%s", failure->message,
                                           failure->sqlstate,
                                           is_missing_supabase_schema ? SUPABASE_HINT : ""),
                           MAX(failure->error_position - 1, 0)};
}

bool script_session_run_statement(ScriptSession *session, const char *sql,
                                  CopyLineReader *read_line, void *reader_context,
                                  ScriptFailure *failure) {
    const SetupContext *context = &session->context;
    Statement statement;
    const DumpStatementKind kind = statement_read_next(sql, &statement)
                                       ? dump_classify_statement(&statement)
                                       : DUMP_STATEMENT_SKIPPED;
    if (kind == DUMP_STATEMENT_SKIPPED)
        return true;
    g_autofree char *retargeted_sql = dump_replace_database_name(sql, context->workspace->database);
    const bool is_cluster_wide = !retargeted_sql && cluster_guard_scan_sql(context->guard, sql);
    if (is_cluster_wide && !context->workspace->server) {
        *failure = (ScriptFailure){ERROR_INPUT, g_strdup(CLUSTER_WIDE_ERROR_MESSAGE), 0};
        return false;
    }
    if (is_cluster_wide)
        cluster_guard_mark_roles_created(context->guard);
    if (retargeted_sql)
        cluster_guard_set_database_config_modified(context->guard, true);
    session->has_database_settings |= retargeted_sql && kind == DUMP_STATEMENT_PREAMBLE;
    session->has_content |= kind == DUMP_STATEMENT_CONTENT || kind == DUMP_STATEMENT_ROLE_DEPENDENT;
    g_autofree char *prepared_sql =
        deterministic_prepare_setup_sql(context->values, context->control, session->connection,
                                        retargeted_sql ? retargeted_sql : sql, session->error);
    if (!prepared_sql)
        return false;
    g_autoptr(Reply) reply = statement_is_copy_from_stdin(&statement)
                                 ? run_copy_from_stdin(session->connection->libpq, prepared_sql,
                                                       read_line, reader_context)
                                 : run_with_role_fallback(session, prepared_sql, kind);
    if (reply_get_error(reply))
        *failure = build_script_failure(reply_get_error(reply));
    return reply && !reply_get_error(reply) && interrupt_check_pending(session->error);
}
