#include "repair/spec_patch.h"

#include "repair/unified_diff.h"
#include "sql/sql_text.h"

#define KEYWORDS_AFTER_STEPS                                                                       \
    "session answer teardown invariant expect allow permutation isolation include requires"

struct SpecPatch {
    const Spec *spec;
    const SourceFile *source;
    GStringChunk *strings;
    GArray *tokens;
    TextEdits edits;
    bool has_edit_in_other_file;
};

SpecPatch *spec_patch_new(const Spec *spec) {
    g_assert(!spec->bindings->len);
    SpecPatch *patch = g_new(SpecPatch, 1);
    *patch = (SpecPatch){.spec = spec,
                         .source = spec->sources->pdata[0],
                         .strings = g_string_chunk_new(BUFSIZ),
                         .tokens = g_array_new(FALSE, FALSE, sizeof(SpecToken))};
    text_edits_init(&patch->edits, patch->source->text);
    SpecToken token = {.end = patch->source->text};
    do {
        const bool is_command =
            spec_token_is_keyword(&token, "exec") && patch->tokens->len > 1 &&
            spec_token_is_keyword(&g_array_index(patch->tokens, SpecToken, patch->tokens->len - 2),
                                  "setup");
        token = spec_lexer_read_token((SourcePosition){patch->source, token.end}, SPEC_DIALECT_FULL,
                                      is_command, patch->strings);
        g_array_append_val(patch->tokens, token);
    } while (token.kind != SPEC_TOKEN_END && token.kind != SPEC_TOKEN_ERROR);
    return patch;
}

void spec_patch_free(SpecPatch *patch) {
    g_string_chunk_free(patch->strings);
    g_array_unref(patch->tokens);
    text_edits_clear(&patch->edits);
    g_free(patch);
}

/* Returns true if `position` is in the spec's main file. Otherwise marks `patch` as inapplicable.
 */
static bool check_position_in_main_file(SpecPatch *patch, SourcePosition position) {
    patch->has_edit_in_other_file |= position.source != patch->source;
    return position.source == patch->source;
}

static const SpecToken *find_token_at(const SpecPatch *patch, SourcePosition position) {
    const SpecToken *token = &g_array_index(patch->tokens, SpecToken, 0);
    while (token->kind != SPEC_TOKEN_END && token->end <= position.pointer)
        token++;
    return token;
}

static const SpecToken *find_preceding_keyword(const SpecPatch *patch, SourcePosition position,
                                               const char *words) {
    const SpecToken *token = find_token_at(patch, position) - 1;
    while (!spec_token_is_keyword(token, words))
        token--;
    return token;
}

/* Returns a newline and the indentation of `token`, or a space if `token` is not first on its line.
 * The caller frees the result. */
static char *format_token_separator(const SpecPatch *patch, const SpecToken *token) {
    const char *start = token->position.pointer;
    while (start > patch->source->text && (start[-1] == ' ' || start[-1] == '\t'))
        start--;
    return start == patch->source->text || start[-1] == '\n'
               ? g_strdup_printf("\n%.*s", (int)(token->position.pointer - start), start)
               : g_strdup(" ");
}

static void insert_before_token(SpecPatch *patch, const SpecToken *token, const char *text) {
    g_autofree char *separator = format_token_separator(patch, token);
    text_edits_insert_text(&patch->edits, token->position.pointer, text);
    text_edits_insert_text(&patch->edits, token->position.pointer, separator);
}

void spec_patch_replace_sql(SpecPatch *patch, const SqlBlock *sql, const char *start,
                            const char *end, const char *text) {
    if (check_position_in_main_file(patch, sql->position))
        text_edits_replace_range(&patch->edits, sql_block_get_position(sql, start).pointer,
                                 sql_block_get_position(sql, end).pointer, text);
}

void spec_patch_add_clause(SpecPatch *patch, const SessionDef *session_def, const char *clause) {
    if (!check_position_in_main_file(patch, session_def->position))
        return;
    g_autofree char *text = g_strconcat(" ", clause, nullptr);
    text_edits_insert_text(&patch->edits, find_token_at(patch, session_def->position)->end, text);
}

static char *format_step(const SessionDef *session_def, const char *name_suffix, const char *sql) {
    const char *quote = sql_is_unquoted_identifier(session_def->name) ? "" : "\"";
    return g_strdup_printf("step %s%s_%s%s { %s }", quote, session_def->name, name_suffix, quote,
                           sql);
}

static void insert_before_steps(SpecPatch *patch, const SessionDef *session_def, const char *text) {
    const SourcePosition first = session_def_get_step(session_def, 0)->position;
    if (check_position_in_main_file(patch, first))
        insert_before_token(patch, find_preceding_keyword(patch, first, "step steps"), text);
}

void spec_patch_prepend_step(SpecPatch *patch, const SessionDef *session_def,
                             const char *name_suffix, const char *sql) {
    g_autofree char *text = format_step(session_def, name_suffix, sql);
    insert_before_steps(patch, session_def, text);
}

void spec_patch_add_setup(SpecPatch *patch, const SessionDef *session_def, const char *sql) {
    g_autofree char *text = g_strdup_printf("setup { %s }", sql);
    insert_before_steps(patch, session_def, text);
}

void spec_patch_append_step(SpecPatch *patch, const SessionDef *session_def,
                            const char *name_suffix, const char *sql) {
    const Step *last = session_def_get_step(session_def, (int)session_def->steps->len - 1);
    if (!check_position_in_main_file(patch, last->sql->position))
        return;
    const SpecToken *token = find_token_at(patch, last->sql->position);
    while (token[1].kind != SPEC_TOKEN_END &&
           (!spec_token_is_keyword(token + 1, KEYWORDS_AFTER_STEPS) ||
            spec_token_is_keyword(token, "into") || spec_token_is_symbol(token, ",")))
        token++;
    g_autofree char *separator =
        format_token_separator(patch, find_preceding_keyword(patch, last->position, "step steps"));
    /* Explicit permutations would omit a new step, so a spec that has them gets a teardown. */
    g_autofree char *text = patch->spec->permutations->len
                                ? g_strdup_printf("teardown { %s }", sql)
                                : format_step(session_def, name_suffix, sql);
    /* The insertion follows any trailing comment, so that the comment stays on its step's line. */
    const char *line_end = token->end + strcspn(token->end, "\n");
    const char *insertion_point =
        *separator == '\n' && line_end <= token[1].position.pointer ? line_end : token->end;
    text_edits_insert_text(&patch->edits, insertion_point, separator);
    text_edits_insert_text(&patch->edits, insertion_point, text);
}

void spec_patch_remove_setup(SpecPatch *patch, const SessionDef *session_def) {
    if (!check_position_in_main_file(patch, session_def->setup->position))
        return;
    const SpecToken *block = find_token_at(patch, session_def->setup->position);
    text_edits_replace_range(&patch->edits, block[-1].position.pointer, block[1].position.pointer,
                             "");
}

void spec_patch_add_line(SpecPatch *patch, const char *line) {
    const SessionDef *first = patch->spec->session_defs->pdata[0];
    if (check_position_in_main_file(patch, first->position))
        insert_before_token(patch, find_token_at(patch, first->position) - 1, line);
}

void spec_patch_set_levels(SpecPatch *patch, BitSet levels) {
    g_autoptr(GString) line = g_string_new(nullptr);
    EACH_BIT (level, levels)
        g_string_append_printf(line, "%s%s", line->len ? ", " : "isolation ",
                               isolation_level_get_short_name((IsolationLevel)level));
    const char *const names = "ru rc rr ser all read repeatable committed uncommitted serializable";
    EACH_ITEM (const SpecToken, token, patch->tokens)
        if (spec_token_is_keyword(token, "isolation") && spec_token_is_keyword(token + 1, names)) {
            const SpecToken *last = token + 1;
            while (spec_token_is_keyword(last + 1, names) || spec_token_is_symbol(last + 1, ","))
                last++;
            text_edits_replace_range(&patch->edits, token->position.pointer, last->end, line->str);
            return;
        }
    spec_patch_add_line(patch, line->str);
}

bool spec_patch_is_empty(const SpecPatch *patch) {
    return !patch->edits.replacements->len;
}

bool spec_patch_apply_edits(SpecPatch *patch, char **text, char **diff) {
    if (patch->has_edit_in_other_file)
        return false;
    unified_diff_apply_edits(&patch->edits, text, diff);
    return true;
}
