#include "trace/data_access.h"

/* Duplicate accesses are harmless, so only this many recent elements are searched for one. */
constexpr int DEDUPLICATION_WINDOW_SIZE = 32;

void access_list_append_unique(GArray *accesses, DataAccess access) {
    for (guint i = accesses->len; i-- > 0 && accesses->len - i <= DEDUPLICATION_WINDOW_SIZE;) {
        const DataAccess *other = &g_array_index(accesses, DataAccess, i);
        if (other->kind == access.kind && other->object == access.object &&
            other->index == access.index && other->key == access.key &&
            other->is_insert == access.is_insert)
            return;
    }
    g_array_append_val(accesses, access);
}

Footprint *footprint_new(void) {
    Footprint *footprint = g_atomic_rc_box_new0(Footprint);
    footprint->accesses = g_array_new(FALSE, FALSE, sizeof(DataAccess));
    return footprint;
}

Footprint *footprint_copy(const Footprint *footprint) {
    Footprint *copy = g_atomic_rc_box_new(Footprint);
    *copy = *footprint;
    copy->accesses = g_array_copy(footprint->accesses);
    return copy;
}

const Footprint *footprint_ref(const Footprint *footprint) {
    return footprint ? g_atomic_rc_box_acquire((Footprint *)footprint) : nullptr;
}

static void footprint_clear(void *data) {
    g_array_unref(((Footprint *)data)->accesses);
}

void footprint_unref(const Footprint *footprint) {
    if (footprint)
        g_atomic_rc_box_release_full((Footprint *)footprint, footprint_clear);
}

bool footprint_has_access(const Footprint *footprint, AccessKind kind) {
    EACH_ITEM (const DataAccess, access, footprint->accesses)
        if (access->kind == kind)
            return true;
    return false;
}

bool footprint_has_object_access(const Footprint *footprint, AccessKind kind, uint64_t object) {
    EACH_ITEM (const DataAccess, access, footprint->accesses)
        if (access->kind == kind && access->object == object)
            return true;
    return false;
}

bool footprint_is_read_only(const Footprint *footprint) {
    EACH_ITEM (const DataAccess, access, footprint->accesses)
        if (access->kind != ACCESS_READ)
            return false;
    return !footprint->is_opaque;
}
