#include "spec/spec_loader.h"

#include "spec/parser.h"

constexpr int MAX_TOTAL_VARIANT_BYTES = 64 * 1024 * 1024;

/* One `for` line. */
typedef struct {
    SourcePosition position;
    GPtrArray *names;
    GPtrArray *values;
} ForDirective;

static guint count_directive_rows(const ForDirective *directive) {
    return directive->values->len / directive->names->len;
}

static bool is_at_for_directive(const SpecParser *parser) {
    const SpecToken *after_name = parser_peek_token(parser, 2);
    const bool has_values = spec_token_is_keyword(after_name, "in") &&
                            parser_peek_token(parser, 3)->kind != SPEC_TOKEN_WORD;
    return spec_token_is_keyword(parser_peek_token(parser, 0), "for") &&
           parser_peek_token(parser, 1)->kind == SPEC_TOKEN_WORD &&
           (has_values || spec_token_is_symbol(after_name, ","));
}

/* Appends each `for` line to `directives`. Returns the number of variants, or 0 on an error. */
[[nodiscard]] static guint collect_for_directives(SpecParser *parser, GPtrArray *directives) {
    g_autoptr(GHashTable) declared_names = g_hash_table_new(g_str_hash, g_str_equal);
    guint64 variant_count = 1;
    while (parser_peek_token(parser, 0)->kind != SPEC_TOKEN_END) {
        const bool is_directive = is_at_for_directive(parser);
        const SourcePosition position = parser_consume_token(parser)->position;
        if (!is_directive)
            continue;
        ForDirective *directive = PARSER_NEW(parser, ForDirective);
        *directive = (ForDirective){position, parser_new_array(parser), parser_new_array(parser)};
        g_ptr_array_add(directives, directive);
        if (!parse_for_directive(parser, directive->names, directive->values))
            return 0;
        EACH (char, name, directive->names)
            if (!g_hash_table_add(declared_names, name))
                return source_position_set_error(parser->error, position,
                                                 "`for` declares \"%s\" twice", name);
        variant_count *= count_directive_rows(directive);
        if (variant_count > MAX_VARIANT_COUNT)
            return source_position_set_error(parser->error, position,
                                             "more `for` variants than the limit of %d",
                                             MAX_VARIANT_COUNT);
        if (variant_count * parser->byte_count > MAX_TOTAL_VARIANT_BYTES)
            return source_position_set_error(
                parser->error, position,
                "the `for` variants together are larger than the limit of 64 MiB");
    }
    return (guint)variant_count;
}

/* Binds each `for` name to its value in variant `variant_index`. The last `for` line varies
 * fastest. */
static void bind_variant(SpecParser *parser, const GPtrArray *directives, guint variant_index,
                         guint variant_count) {
    EACH (const ForDirective, directive, directives) {
        variant_count /= count_directive_rows(directive);
        const guint row = variant_index / variant_count % count_directive_rows(directive);
        EACH (const char, name, directive->names) {
            VariantBinding *binding = PARSER_NEW(parser, VariantBinding);
            binding->name = parser_track_allocation(parser, g_strdup(name));
            binding->value = parser_track_allocation(
                parser,
                g_strdup(directive->values->pdata[row * directive->names->len + name_index]));
            g_ptr_array_add(parser->spec->bindings, binding);
        }
    }
}

char *spec_extract_header_comment(const char *text) {
    GString *comment = g_string_new(nullptr);
    for (text += strspn(text, " \t\n"); *text == '#'; text += strspn(text, " \t")) {
        text += strspn(text, "#");
        text += *text == ' ';
        const size_t length = strcspn(text, "\n");
        g_string_append_len(comment, text, (gssize)length);
        g_string_append_c(comment, '\n');
        text += length + (text[length] == '\n');
    }
    return g_strstrip(g_string_free(comment, FALSE));
}

[[nodiscard]] static bool parse_schedule(SpecParser *parser, const char *schedule) {
    g_autoptr(SourceFile) source = source_file_new("--schedule", schedule);
    if (!parser_tokenize_source(parser, source) ||
        !(parser->spec->schedule = parse_permutation(parser)))
        return false;
    return parser_peek_token(parser, 0)->kind == SPEC_TOKEN_END ||
           parser_set_syntax_error(parser, "a step's name", "");
}

GPtrArray *spec_parse_source(const SourceFile *source, const char *schedule, GError **error) {
    g_autoptr(GHashTable) sources_by_path =
        g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, (GDestroyNotify)source_file_free);
    g_autoptr(GPtrArray) directives = g_ptr_array_new();
    g_auto(SpecParser) first_pass;
    parser_init(&first_pass, source->path, SPEC_DIALECT_FULL, sources_by_path, error);
    const guint variant_count = parser_tokenize_source(&first_pass, source)
                                    ? collect_for_directives(&first_pass, directives)
                                    : 0;
    if (!variant_count)
        return nullptr;

    g_autoptr(GPtrArray) specs = g_ptr_array_new_with_free_func((GDestroyNotify)spec_free);
    size_t total_byte_count = 0;
    for (guint variant_index = 0; variant_index < variant_count; variant_index++) {
        g_auto(SpecParser) parser;
        parser_init(&parser, source->path, SPEC_DIALECT_FULL, sources_by_path, error);
        bind_variant(&parser, directives, variant_index, variant_count);
        if (!parser_tokenize_source(&parser, source) || !parse_spec(&parser) ||
            (schedule && !parse_schedule(&parser, schedule)))
            return nullptr;
        if ((total_byte_count += parser.byte_count) > MAX_TOTAL_VARIANT_BYTES) {
            source_position_set_error(
                error, ((const ForDirective *)directives->pdata[0])->position,
                "the `for` variants together are larger than the limit of 64 MiB");
            return nullptr;
        }
        parser.spec->header_comment = parser_track_allocation(
            &parser, spec_extract_header_comment(
                         ((const SourceFile *)parser.spec->sources->pdata[0])->text));
        g_ptr_array_add(specs, g_steal_pointer(&parser.spec));
    }
    return g_steal_pointer(&specs);
}

GPtrArray *spec_load_file(const char *path, const char *schedule, GError **error) {
    g_autoptr(SourceFile) source = source_file_read_utf8(path, error);
    return source ? spec_parse_source(source, schedule, error) : nullptr;
}

[[nodiscard]] static Spec *parse_with_dialect(const SourceFile *source, SpecDialect dialect,
                                              GError **error) {
    g_auto(SpecParser) parser;
    parser_init(&parser, source->path, dialect, nullptr, error);
    return parser_tokenize_source(&parser, source) && parse_spec(&parser)
               ? g_steal_pointer(&parser.spec)
               : nullptr;
}

Spec *spec_parse_classic(const SourceFile *source, GError **error) {
    /* The strict dialect comes first, so that every spec that isolationtester accepts has the same
     * meaning here. Only if it fails can a quoted brace be part of a block. */
    Spec *spec = parse_with_dialect(source, SPEC_DIALECT_CLASSIC_STRICT, error);
    if (!spec && (spec = parse_with_dialect(source, SPEC_DIALECT_CLASSIC, nullptr)))
        g_clear_error(error);
    return spec;
}
