/* The symbol tables for the names of sessions, steps and their copies. */
#include "spec/parser.h"

/* A duplicate `name` is marked as ambiguous, and the error is reported at its first use. */
void parser_declare_symbol(GHashTable *table, const char *name, BitSet sessions, int step) {
    SpecSymbol *symbol = g_new(SpecSymbol, 1);
    *symbol = (SpecSymbol){sessions, step, g_hash_table_contains(table, name)};
    g_hash_table_insert(table, (char *)name, symbol);
}

bool parser_declare_step(SpecParser *parser, const Step *step, const char *name, BitSet sessions,
                         int index) {
    if (!g_hash_table_contains(parser->step_symbols, name)) {
        parser_declare_symbol(parser->step_symbols, name, sessions, index);
        return true;
    }
    if (parser->dialect != SPEC_DIALECT_FULL)
        return error_set(parser->error, ERROR_INPUT, "duplicate step name: %s", name);
    return source_position_set_error(
        parser->error, step->position,
        "step \"%s\" is declared twice; step names are unique over all sessions and their copies",
        name);
}

static bool has_copy_name_collision(const SpecParser *parser, const SessionDef *def) {
    g_autoptr(GHashTable) names = string_set_new();
    EACH (const Step, step, def->steps)
        for (int copy = 1; copy <= def->copy_count; copy++) {
            char *name = g_strdup_printf("%s%d", step->name, copy);
            const bool is_step_name = g_hash_table_contains(parser->step_symbols, name);
            if (!g_hash_table_add(names, name) || is_step_name)
                return true;
        }
    return false;
}

[[nodiscard]] static bool declare_step_copies(SpecParser *parser, const SessionDef *def) {
    const char *separator = has_copy_name_collision(parser, def) ? "." : "";
    EACH_BIT (session_index, def->sessions) {
        const Session *session = spec_get_session(parser->spec, session_index);
        EACH (const Step, step, def->steps) {
            char *name = parser_track_allocation(
                parser, g_strdup_printf("%s%s%d", step->name, separator, session->copy_number));
            g_ptr_array_add(session->step_names, name);
            if (!parser_declare_step(parser, step, name, BIT(session_index), (int)step_index))
                return false;
        }
    }
    return true;
}

bool parser_declare_step_copies(SpecParser *parser) {
    EACH (const SessionDef, def, parser->spec->session_defs) {
        const bool is_declared =
            spec_get_session(parser->spec, bitset_find_next(def->sessions, 0))->step_names->len;
        if (!is_declared && !declare_step_copies(parser, def))
            return false;
    }
    return true;
}
