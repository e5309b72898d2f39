/*
 * Calls that keep the vector registers, for code that is compiled to use none. Each function in the list has
 * a twin, NAME_keeping_vectors, which saves them around it.
 */
#ifndef MP_PRELOAD_HOOKS_VECTOR_KEEPING_H
#define MP_PRELOAD_HOOKS_VECTOR_KEEPING_H

#define MP_CALLS_KEEPING_VECTORS(X) \
    X(mp_call) \
    X(mp_clear_unless_filled) \
    X(mp_is_readable) \
    X(mp_name_id) \
    X(mp_note) \
    X(mp_note_write) \
    X(mp_order_system_stamp) \
    X(mp_sampling_chooses) \
    X(mp_stack_slot_after_short_walk) \
    X(mp_stack_slot_by_walk) \
    X(mp_stack_slot_checked) \
    X(mp_step_cache_drop_unloaded) \
    X(mp_swaps_after) \
    X(mp_swaps_before) \
    X(mp_thread_enter_slowly)

/* Sends the file's calls of a function to its twin, also those in inline functions. It goes before any. */
#define MP_USE_TWIN(name) MP_PRAGMA(redefine_extname name name##_keeping_vectors)
#define MP_PRAGMA(words) _Pragma(#words)

/* Before the first call of a twin. */
void mp_vector_keeping_prepare(void);

/* It is there for its twin. */
void mp_call(void (*function)(void));

#endif
