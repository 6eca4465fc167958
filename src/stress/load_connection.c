#include "stress/load_connection.h"

#include "session/session_connection.h"

constexpr int MAX_PARAMETER_COUNT = 64;

typedef struct {
    const SqlBlock *sql;
    bool is_prepared;
    char name[24];
    int parameter_count;
    Oid parameter_types[MAX_PARAMETER_COUNT];
    /* The first placeholder of each parameter. */
    const Placeholder *placeholders[MAX_PARAMETER_COUNT];
} LoadStatement;

[[nodiscard]] static bool send_session_settings(LoadConnection *load_connection,
                                                const LoadContext *load, const char *prefix_sql,
                                                GError **error) {
    g_autofree char *level =
        session_format_isolation_sql(load->findings->level, load_connection->is_on_standby);
    g_autofree char *role = session_format_role_sql(load->fixture, load_connection->role);
    return connection_exec_sqlf(load_connection->connection, error, "%s%s;%s", prefix_sql, level,
                                role);
}

bool load_connection_open(LoadConnection *load_connection, const LoadContext *load,
                          const SessionDef *definition, GError **error) {
    const bool has_same_role = g_strcmp0(load_connection->role, definition->role) == 0;
    load_connection->role = definition->role;
    /* The connection has the previous role as its default, which RESET ALL would restore. */
    if (!has_same_role && fixture_get_spec_properties(load->fixture)->resets_settings)
        load_connection_close(load_connection);
    if (load_connection->connection)
        return has_same_role || send_session_settings(load_connection, load, "", error);
    if (!(load_connection->connection =
              session_open_connection(load->fixture, load->findings->level,
                                      load_connection->is_on_standby, definition->role, error)))
        return false;
    load_connection->connection->keeps_notifications = spec_properties_has_sql_property(
        fixture_get_spec_properties(load->fixture), SQL_PROPERTY_LISTEN);
    load_connection->statements = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
    load_connection->unprepared_statements = g_ptr_array_new();
    /* RESET ALL restores the server's timeouts, which apply under load as they would to the
     * application. */
    return send_session_settings(load_connection, load, "RESET ALL;", error);
}

void load_connection_close(LoadConnection *load_connection) {
    g_clear_pointer(&load_connection->connection, connection_free);
    g_clear_pointer(&load_connection->statements, g_hash_table_unref);
    g_clear_pointer(&load_connection->unprepared_statements, g_ptr_array_unref);
}

bool load_connection_reset_session(LoadConnection *load_connection, const LoadContext *load,
                                   GError **error) {
    const bool is_reset = send_session_settings(load_connection, load, DISCARD_SESSION_SQL, error);
    connection_discard_notifications(load_connection->connection);
    return is_reset;
}

static bool can_prepare_sql(const SqlBlock *sql) {
    return sql->placeholders->len <= MAX_PARAMETER_COUNT &&
           sql_can_prepare_statement(sql->text, &sql->summary, sql->placeholders->len > 0);
}

static int find_parameter_index(const LoadStatement *statement, const Placeholder *placeholder) {
    for (int i = 0; i < statement->parameter_count; i++)
        if (statement->placeholders[i]->kind == placeholder->kind &&
            statement->placeholders[i]->variable_index == placeholder->variable_index)
            return i;
    return -1;
}

/* Records the current types of the placeholders of `sql`, so that the statement can be prepared
 * later. */
static void register_statement(LoadConnection *load_connection, const SqlBlock *sql,
                               const VariableBindings *bindings,
                               const SessionVariables *own_variables) {
    g_autofree LoadStatement *statement = g_new0(LoadStatement, 1);
    statement->sql = sql;
    for (guint i = 0; can_prepare_sql(sql) && i < sql->placeholders->len; i++) {
        char buffer[NUMBER_BUFFER_SIZE];
        const Placeholder *placeholder = sql->placeholders->pdata[i];
        const uint32_t type =
            bindings_get_value(bindings, placeholder, own_variables, buffer).type_oid;
        if (!type)
            return;
        if (find_parameter_index(statement, placeholder) < 0) {
            statement->parameter_types[statement->parameter_count] = type;
            statement->placeholders[statement->parameter_count++] = placeholder;
        }
    }
    g_snprintf(statement->name, sizeof statement->name, "pgweave_%u",
               g_hash_table_size(load_connection->statements));
    if (can_prepare_sql(sql))
        g_ptr_array_add(load_connection->unprepared_statements, statement);
    g_hash_table_insert(load_connection->statements, (SqlBlock *)sql, g_steal_pointer(&statement));
}

bool load_connection_prepare_statements(LoadConnection *load_connection, GError **error) {
    EACH (LoadStatement, statement, load_connection->unprepared_statements) {
        const SqlBlock *sql = statement->sql;
        g_autoptr(GString) text = g_string_new(nullptr);
        size_t copied_length = 0;
        EACH (const Placeholder, placeholder, sql->placeholders) {
            g_string_append_printf(
                text, "%.*s($%d)", (int)(placeholder->start_offset - copied_length),
                sql->text + copied_length, find_parameter_index(statement, placeholder) + 1);
            copied_length = placeholder->end_offset;
        }
        g_string_append(text, sql->text + copied_length);
        connection_send_prepare(load_connection->connection, statement->name, text->str,
                                statement->parameter_count, statement->parameter_types);
        g_autoptr(Reply) reply = connection_wait_for_reply(load_connection->connection, error);
        if (!reply)
            return false;
        statement->is_prepared = !reply_get_error(reply);
    }
    g_ptr_array_set_size(load_connection->unprepared_statements, 0);
    return true;
}

static bool send_prepared_statement(const LoadConnection *load_connection,
                                    const LoadStatement *statement,
                                    const VariableBindings *bindings,
                                    const SessionVariables *own_variables) {
    char buffers[MAX_PARAMETER_COUNT][NUMBER_BUFFER_SIZE];
    const char *values[MAX_PARAMETER_COUNT];
    for (int i = 0; i < statement->parameter_count; i++) {
        const VariableValue value =
            bindings_get_value(bindings, statement->placeholders[i], own_variables, buffers[i]);
        if (value.type_oid != statement->parameter_types[i])
            return false;
        values[i] = value.text;
    }
    connection_send_prepared(load_connection->connection, statement->name,
                             statement->parameter_count, values);
    return true;
}

bool load_connection_send_sql(LoadConnection *load_connection, const LoadContext *load,
                              const SqlBlock *sql, VariableBindings *bindings,
                              const SessionVariables *own_variables, GError **error) {
    const LoadStatement *statement = g_hash_table_lookup(load_connection->statements, sql);
    if (statement && statement->is_prepared &&
        send_prepared_statement(load_connection, statement, bindings, own_variables))
        return true;
    if (!statement && load->can_prepare_statements)
        register_statement(load_connection, sql, bindings, own_variables);
    g_autofree char *text = bindings_render_sql(bindings, sql, own_variables, error);
    if (text)
        connection_send_query(load_connection->connection, text);
    return text != nullptr;
}
