/* Tokenizes spec text for the parser, expanding $(NAME) and `include`. */
#include "spec/parser.h"

#include "base/suggestion.h"
#include "sql/sql_text.h"

constexpr int MAX_TOKEN_COUNT = 2000000;

const SourceFile *parser_read_file(SpecParser *parser, const char *path,
                                   SourcePosition reference_position) {
    g_autoptr(GError) cause = nullptr;
    SourceFile *source = g_hash_table_lookup(parser->sources_by_path, path);
    if (!source && (source = source_file_read_utf8(path, &cause)))
        g_hash_table_insert(parser->sources_by_path, source->path, source);
    if (!source)
        source_position_set_error(parser->error, reference_position, "%s", cause->message);
    return source;
}

static const char *find_binding_value(const Spec *spec, const char *name) {
    EACH (const VariantBinding, binding, spec->bindings)
        if (g_str_equal(binding->name, name))
            return binding->value;
    return nullptr;
}

static bool set_unknown_binding_error(SpecParser *parser, SourcePosition position,
                                      const char *name) {
    GPtrArray *names = parser_new_array(parser);
    EACH (const VariantBinding, binding, parser->spec->bindings)
        g_ptr_array_add(names, (char *)binding->name);
    g_autofree char *suggestion = format_suggestion(name, names, "");
    return source_position_set_error(parser->error, position, "no `for` line declares \"%s\"%s",
                                     name, suggestion);
}

/* Returns a copy of `source` with each $(NAME) replaced by its value. Values contain no newlines,
 * so the line numbers are unchanged. */
[[nodiscard]] static const SourceFile *substitute_bindings(SpecParser *parser,
                                                           const SourceFile *source) {
    g_autoptr(GString) text = g_string_sized_new(source->length);
    const char *uncopied_start = source->text;
    for (const char *cursor = uncopied_start;
         parser->spec->bindings->len && (cursor = strstr(cursor, "$(")) &&
         text->len <= MAX_SPEC_BYTES;
         cursor++) {
        const char *end = cursor + 2;
        while (sql_is_identifier_char(*end))
            end++;
        if (*end != ')' || !sql_is_identifier_start(cursor[2]))
            continue;
        g_autofree char *name = g_strndup(cursor + 2, (size_t)(end - cursor - 2));
        const char *value = find_binding_value(parser->spec, name);
        const bool ends_dollar_tag = cursor > source->text && sql_is_identifier_char(cursor[-1]);
        if (value) {
            g_string_append_len(text, uncopied_start, cursor - uncopied_start);
            g_string_append(text, value);
            uncopied_start = end + 1;
        } else if (!ends_dollar_tag) {
            set_unknown_binding_error(parser, (SourcePosition){source, cursor}, name);
            return nullptr;
        }
    }
    g_string_append(text, uncopied_start);
    SourceFile *copy = source_file_new(source->path, text->str);
    g_ptr_array_add(parser->spec->sources, copy);
    return copy;
}

/* Returns true if the word at token `index` is a name, not the keyword that starts a statement. */
static bool is_name_at(const SpecParser *parser, guint index) {
    if (index == 0)
        return false;
    const SpecToken *previous = &g_array_index(parser->tokens, SpecToken, index - 1);
    return spec_token_is_keyword(previous, "session step steps invariant into pick waits as") ||
           spec_token_is_symbol(previous, ",") || spec_token_is_symbol(previous, "(");
}

typedef struct {
    GPtrArray *open_files; /* canonical paths, outermost first */
    bool is_in_permutation;
    bool has_step_named_include;
} IncludeState;

[[nodiscard]] static bool tokenize_file(SpecParser *parser, const SourceFile *original,
                                        IncludeState *include_state);

[[nodiscard]] static bool include_file(SpecParser *parser, const SpecToken *file,
                                       IncludeState *include_state) {
    /* The first pass, which collects the `for` lines, cannot resolve a path that depends on their
     * values. */
    if (strstr(file->text, "$(") && !parser->spec->bindings->len)
        return true;
    g_autofree char *path = source_file_resolve_path(file->position.source, file->text);
    g_autofree char *canonical_path = g_canonicalize_filename(path, nullptr);
    if (g_ptr_array_find_with_equal_func(include_state->open_files, canonical_path, g_str_equal,
                                         nullptr))
        return source_position_set_error(parser->error, file->position,
                                         "circular include: %s includes itself", path);
    if (include_state->open_files->len > MAX_INCLUDE_DEPTH)
        return source_position_set_error(parser->error, file->position,
                                         "includes are nested deeper than the limit of %d",
                                         MAX_INCLUDE_DEPTH);
    const SourceFile *source = parser_read_file(parser, path, file->position);
    parser->spec->is_extended = true;
    return source && tokenize_file(parser, source, include_state);
}

static bool is_include_directive(const SpecParser *parser, const SpecToken *token,
                                 const IncludeState *include_state) {
    return parser->dialect == SPEC_DIALECT_FULL && spec_token_is_keyword(token, "include") &&
           !is_name_at(parser, parser->tokens->len) &&
           !(include_state->is_in_permutation && include_state->has_step_named_include);
}

/* Returns true if the next block is not SQL. A block after `exec` or `serve` is a command, and a
 * block after a path or a header is a request body. A step's name can be any of these tokens, or
 * `step`. */
static bool is_next_block_raw(const SpecParser *parser) {
    if (parser->dialect != SPEC_DIALECT_FULL || !parser->tokens->len)
        return false;
    const SpecToken *last = &g_array_index(parser->tokens, SpecToken, parser->tokens->len - 1);
    if (last->kind != SPEC_TOKEN_QUOTED && !spec_token_is_keyword(last, "exec serve"))
        return false;
    const bool is_command_of_step =
        parser->tokens->len > 3 && spec_token_is_keyword(last, "exec") &&
        spec_token_is_keyword(last - 2, "step") && !is_name_at(parser, parser->tokens->len - 3);
    return !is_name_at(parser, parser->tokens->len - 1) || is_command_of_step;
}

[[nodiscard]] static bool tokenize_file(SpecParser *parser, const SourceFile *original,
                                        IncludeState *include_state) {
    const SourceFile *source = substitute_bindings(parser, original);
    if (!source)
        return false;
    SourcePosition position = {source, source->text};
    /* An empty included file also counts toward the limit; otherwise the number of includes could
     * grow exponentially. */
    parser->byte_count += source->length + 256 * (size_t)include_state->open_files->len;
    if (parser->byte_count > MAX_SPEC_BYTES)
        return source_position_set_error(
            parser->error, position,
            "with its includes and `for` values the spec is larger than the limit of 16 MiB");
    g_ptr_array_add(include_state->open_files, g_canonicalize_filename(source->path, nullptr));
    for (;;) {
        const SpecToken token = spec_lexer_read_token(position, parser->dialect,
                                                      is_next_block_raw(parser), parser->strings);
        position.pointer = token.end;
        if (is_include_directive(parser, &token, include_state)) {
            const SpecToken file =
                spec_lexer_read_token(position, parser->dialect, false, parser->strings);
            if (file.kind == SPEC_TOKEN_QUOTED) {
                position.pointer = file.end;
                if (!include_file(parser, &file, include_state))
                    return false;
                continue;
            }
        }
        if (parser->tokens->len >= MAX_TOKEN_COUNT)
            return source_position_set_error(parser->error, token.position,
                                             "the spec has more words than the limit of %d",
                                             MAX_TOKEN_COUNT);
        include_state->is_in_permutation |= spec_token_is_keyword(&token, "permutation");
        include_state->has_step_named_include |=
            g_str_equal(token.text, "include") && is_name_at(parser, parser->tokens->len);
        if (token.kind != SPEC_TOKEN_END || include_state->open_files->len == 1)
            g_array_append_val(parser->tokens, token);
        if (token.kind == SPEC_TOKEN_END)
            break;
    }
    g_ptr_array_remove_index(include_state->open_files, include_state->open_files->len - 1);
    return true;
}

bool parser_tokenize_source(SpecParser *parser, const SourceFile *source) {
    g_autoptr(GPtrArray) open_files = g_ptr_array_new_with_free_func(g_free);
    IncludeState include_state = {.open_files = open_files};
    g_array_set_size(parser->tokens, 0);
    parser->token_index = 0;
    return tokenize_file(parser, source, &include_state);
}
