#include "suites.h"

#include "serializability/history.h"

constexpr int MAX_BLOCK_COUNT = 7;
constexpr int SESSION_COUNT = 3;

static int compute_factorial(int number) {
    return number < 2 ? 1 : number * compute_factorial(number - 1);
}

START_TEST(history_enumerates_all_orders_that_preserve_session_order) {
    g_autoptr(GRand) rng = g_rand_new_with_seed((guint32)_i);
    AtomicBlock blocks[MAX_BLOCK_COUNT];
    int session_block_counts[SESSION_COUNT] = {0}, order[MAX_BLOCK_COUNT];
    const int block_count = g_rand_int_range(rng, 0, MAX_BLOCK_COUNT + 1);
    g_autoptr(GPtrArray) block_pointers = g_ptr_array_new();
    for (int i = 0; i < block_count; i++) {
        const int session = g_rand_int_range(rng, 0, SESSION_COUNT);
        blocks[i] = (AtomicBlock){.session = session, .connection_index = session};
        session_block_counts[blocks[i].session]++;
        g_ptr_array_add(block_pointers, &blocks[i]);
    }
    const TransactionHistory history = {.blocks = block_pointers};
    g_autoptr(GHashTable) seen_orders = g_hash_table_new(nullptr, nullptr);
    history_init_order(&history, order);
    do {
        int key = 1, last_block_indexes[SESSION_COUNT] = {-1, -1, -1};
        for (int i = 0; i < block_count; i++) {
            ck_assert_int_gt(order[i], last_block_indexes[blocks[order[i]].session]);
            last_block_indexes[blocks[order[i]].session] = order[i];
            key = key * MAX_BLOCK_COUNT + order[i];
        }
        ck_assert(g_hash_table_add(seen_orders, GINT_TO_POINTER(key)));
    } while (history_advance_order(&history, order));
    ck_assert_int_eq(g_hash_table_size(seen_orders),
                     compute_factorial(block_count) / compute_factorial(session_block_counts[0]) /
                         compute_factorial(session_block_counts[1]) /
                         compute_factorial(session_block_counts[2]));
}

void add_history_tests(TCase *tests) {
    tcase_add_loop_test(tests, history_enumerates_all_orders_that_preserve_session_order, 0, 12);
}
