#include "setup/script_loader.h"

#include "setup/psql.h"
#include "setup/script_session.h"
#include "sql/sql_text.h"

#include <errno.h>
#include <stdlib.h>

constexpr int MAX_SCRIPT_INCLUDE_DEPTH = 16;

/* These commands affect only the output of psql. */
#define IGNORED_PSQL_COMMANDS "restrict unrestrict echo qecho warn timing pset x a t conninfo"

typedef struct {
    ScriptSession *session;
    const char *path;
    int include_depth;
    FILE *file;
    char *line;
    size_t line_capacity;
    long line_number;
    /* The lines that do not form a complete statement yet. */
    GString *pending_text;
    long pending_line_number;
    bool is_in_quote;
    /* True in a section that reverts the migration, which is skipped. */
    bool is_down_migration;
    GError **error;
} ScriptReader;

static bool read_line(ScriptReader *script) {
    /* NOLINTNEXTLINE(clang-analyzer-unix.Stream): open_and_run_file() closes the stream. */
    const ssize_t length = getline(&script->line, &script->line_capacity, script->file);
    script->line_number += length > 0;
    return length > 0;
}

static const char *read_copy_line(void *context) {
    ScriptReader *script = context;
    if (!read_line(script))
        return nullptr;
    const char *line = script->line;
    return g_str_has_prefix(line, "\\.") && !line[2 + strspn(line + 2, "\r\n")] ? nullptr : line;
}

static long count_lines(const char *start, const char *end) {
    long line_count = 0;
    for (; start < end; start++)
        line_count += *start == '\n';
    return line_count;
}

/* Sets an error at `position`, which points into `script->pending_text`, and returns false. The
 * message has the first line of `cause`, the source line, and then the rest of `cause`. */
static bool set_error_at_position(const ScriptReader *script, const char *position, ErrorCode code,
                                  const char *cause) {
    const char *line = position;
    while (line > script->pending_text->str && line[-1] != '\n')
        line--;
    g_autofree char *excerpt = g_utf8_make_valid(line, (gssize)MIN(strcspn(line, "\r\n"), 200));
    const long line_number =
        script->pending_line_number + count_lines(script->pending_text->str, position);
    const int first_line_length = (int)strcspn(cause, "\n");
    error_set(script->error, code, "%s:%ld:%ld: %.*s\n    %s%s", script->path, line_number,
              g_utf8_strlen(line, position - line) + 1, first_line_length, cause, excerpt,
              cause + first_line_length);
    return error_set_location(script->error, script->path, (int)line_number);
}

[[nodiscard]] static bool run_statement(ScriptReader *script, const Statement *statement) {
    g_autofree char *sql = statement_copy_text(statement);
    g_autofree char *substituted_sql = psql_substitute_variables(sql, script->session->variables);
    ScriptFailure failure = {0};
    if (script_session_run_statement(script->session, substituted_sql ? substituted_sql : sql,
                                     read_copy_line, script, &failure))
        return true;
    g_autofree char *cause = failure.message;
    const bool has_position = !substituted_sql && failure.character_offset < g_utf8_strlen(sql, -1);
    const ptrdiff_t offset =
        has_position ? g_utf8_offset_to_pointer(sql, failure.character_offset) - sql : 0;
    return cause && set_error_at_position(script, statement->start + offset, failure.code, cause);
}

[[nodiscard]] static bool run_pending_statements(ScriptReader *script, bool is_end_of_input) {
    const char *remaining_text = script->pending_text->str;
    Statement statement;
    for (; statement_read_next(remaining_text, &statement) &&
           (statement.is_terminated || is_end_of_input);
         remaining_text = statement.next)
        if (!run_statement(script, &statement))
            return false;
    script->is_in_quote = sql_has_unterminated_token(remaining_text);
    if (!*statement.start && !script->is_in_quote)
        remaining_text += strlen(remaining_text);
    script->pending_line_number += count_lines(script->pending_text->str, remaining_text);
    g_string_erase(script->pending_text, 0, remaining_text - script->pending_text->str);
    return true;
}

static bool reject_psql_command(const ScriptReader *script, const char *cause) {
    return set_error_at_position(
        script, script->pending_text->str + strspn(script->pending_text->str, " \t"), ERROR_INPUT,
        cause);
}

/* Handles \connect. Any database name maps to the scratch database, so a file cannot load content
 * into two databases. */
[[nodiscard]] static bool handle_connect_command(const ScriptReader *script,
                                                 char *const *arguments) {
    ScriptSession *session = script->session;
    arguments += *arguments && g_str_has_prefix(*arguments, "-reuse-previous");
    if (*arguments && !g_str_equal(*arguments, "-")) {
        if (session->has_content && g_strcmp0(session->database_name, *arguments) != 0)
            return reject_psql_command(
                script, "the file goes on in a second database, and only one can be loaded");
        script_session_set_database_name(session, *arguments);
    }
    return script_session_open_connection(session);
}

[[nodiscard]] static bool open_and_run_file(ScriptSession *session, const char *path, int depth);

[[nodiscard]] static bool include_file(const ScriptReader *script, const char *name,
                                       bool is_relative_include) {
    g_autofree char *directory = g_path_get_dirname(script->path);
    g_autofree char *sibling_path =
        g_path_is_absolute(name) ? g_strdup(name) : g_build_filename(directory, name, nullptr);
    const char *path =
        is_relative_include || !g_file_test(name, G_FILE_TEST_EXISTS) ? sibling_path : name;
    if (script->include_depth == MAX_SCRIPT_INCLUDE_DEPTH)
        return reject_psql_command(script, "files include each other more than 16 deep");
    return g_file_test(path, G_FILE_TEST_IS_REGULAR)
               ? open_and_run_file(script->session, path, script->include_depth + 1)
               : reject_psql_command(script, "there is no such file");
}

[[nodiscard]] static bool run_psql_command(const ScriptReader *script, const char *line) {
    ScriptSession *session = script->session;
    g_auto(GStrv) words = psql_split_command(line, session->variables);
    const char *command = words[0] + 1, *argument = words[1];
    if (word_list_contains(command, "c connect"))
        return handle_connect_command(script, words + 1);
    if (argument && word_list_contains(command, "i include ir include_relative"))
        return include_file(script, argument, word_list_contains(command, "ir include_relative"));
    if (argument && g_str_equal(command, "encoding"))
        return PQsetClientEncoding(session->connection->libpq, argument) == 0 ||
               reject_psql_command(script, "the server has no such encoding");
    if (argument && g_str_equal(command, "set") && !strchr(line, '`'))
        g_hash_table_insert(session->variables, g_strdup(argument), g_strjoinv("", words + 2));
    else if (argument && g_str_equal(command, "unset"))
        g_hash_table_remove(session->variables, argument);
    else if (!word_list_contains(command, IGNORED_PSQL_COMMANDS))
        return reject_psql_command(script,
                                   "this psql command cannot run here; load the file with psql, "
                                   "and use a pg_dump of the result");
    return true;
}

[[nodiscard]] static bool process_line(ScriptReader *script) {
    const char *line =
        script->line + (script->line_number == 1 ? source_file_get_bom_length(script->line) : 0);
    const MigrationMarker marker =
        script->is_in_quote ? MIGRATION_MARKER_NONE : psql_parse_migration_marker(line);
    if (marker != MIGRATION_MARKER_NONE) {
        script->is_down_migration = marker == MIGRATION_MARKER_DOWN;
        return run_pending_statements(script, true);
    }
    if (script->is_down_migration)
        return true;
    if (!*sql_skip_leading_comments(script->pending_text->str) && !script->is_in_quote)
        g_string_truncate(script->pending_text, 0);
    if (!script->pending_text->len)
        script->pending_line_number = script->line_number;
    const bool is_command = !script->pending_text->len && line[strspn(line, " \t")] == '\\';
    g_string_append(script->pending_text, line);
    if (is_command) {
        const bool succeeded = run_psql_command(script, line);
        g_string_truncate(script->pending_text, 0);
        return succeeded;
    }
    /* Rescanning only after a line that can end a statement or a quote keeps the cost of a long
     * statement linear. */
    const bool can_end_statement = strpbrk(line, script->is_in_quote ? "'\"$/" : ";") ||
                                   (!script->is_in_quote && script->pending_text->len < BUFSIZ);
    return !can_end_statement || run_pending_statements(script, false);
}

static bool set_read_error(const ScriptReader *script) {
    return error_set(script->error, ERROR_INPUT, "cannot read %s: %s", script->path,
                     g_strerror(errno));
}

[[nodiscard]] static bool run_file(ScriptReader *script) {
    char header[8];
    const size_t length = fread(header, 1, sizeof header, script->file);
    if (ferror(script->file))
        return set_read_error(script);
    if (!source_file_check_not_binary(script->path, header, length, script->error))
        return false;
    if (fseek(script->file, 0, SEEK_SET) != 0)
        return set_read_error(script);
    while (read_line(script))
        if (!process_line(script))
            return false;
    if (!run_pending_statements(script, true))
        return false;
    if (script->include_depth ||
        connection_get_transaction_status(script->session->connection) == TRANSACTION_IDLE)
        return true;
    error_set(script->error, ERROR_INPUT,
              "%s:%ld:1: the file ends inside a transaction; add COMMIT", script->path,
              script->line_number);
    return error_set_location(script->error, script->path, (int)script->line_number);
}

[[nodiscard]] static bool open_and_run_file(ScriptSession *session, const char *path, int depth) {
    g_autoptr(GString) pending = g_string_new(nullptr);
    ScriptReader script = {.session = session,
                           .path = path,
                           .include_depth = depth,
                           .pending_text = pending,
                           .error = session->error};
    if (!(script.file = fopen(path, "rbe")))
        return set_read_error(&script);
    const bool succeeded = run_file(&script);
    fclose(script.file);
    free(script.line);
    return succeeded;
}

bool script_load_file(SetupContext context, const char *path, guint setup_index,
                      bool *has_database_settings, GError **error) {
    g_autoptr(GHashTable) variables =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    ScriptSession session = {
        .context = context, .setup_index = setup_index, .variables = variables, .error = error};
    const bool succeeded =
        script_session_open_connection(&session) && open_and_run_file(&session, path, 0);
    script_session_clear(&session);
    *has_database_settings = session.has_database_settings;
    return succeeded && script_session_finish_load(&session);
}
