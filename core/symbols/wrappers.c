#include "core/symbols/wrappers.h"

#include <glib.h>
#include <stdint.h>
#include <string.h>

#include "core/symbols/globs.h"
#include "core/symbols/mangling.h"
#include "core/symbols/module.h"
#include "core/symbols/names.h"

/* Separated by spaces. */
static const char *const known_wrappers[] = {
    /* glibc, under the names that its symbol tables use */
    "strdup strndup wcsdup __strdup __strndup reallocarray __libc_reallocarray asprintf vasprintf __asprintf "
    "___asprintf __asprintf_chk __vasprintf_chk __vasprintf_internal __vasprintf getline getdelim __getdelim",
    "_obstack_begin _obstack_begin_1 _obstack_newchunk",
    /* A program's own, and mimalloc's forms of operator new, where they call one another */
    "malloc calloc realloc aligned_alloc memalign posix_memalign valloc pvalloc mi_new mi_new_n "
    "mi_new_nothrow "
    "mi_new_aligned mi_new_aligned_nothrow mi_new_realloc mi_new_reallocn mi_heap_alloc_new "
    "mi_heap_alloc_new_n",
    /* gnulib, libiberty, git and their imitators */
    "xmalloc xcalloc xrealloc xreallocarray xnmalloc xnrealloc x2realloc x2nrealloc xzalloc ximalloc xpalloc "
    "xstrdup xstrndup xmemdup xmemdupz xmallocz do_xmalloc do_xmallocz xasprintf xvasprintf xmalloc0 "
    "emalloc ecalloc erealloc estrdup safe_malloc safe_calloc safe_realloc sh_xmalloc sh_xrealloc",
    /* GLib */
    "g_malloc g_malloc0 g_malloc_n g_malloc0_n g_realloc g_realloc_n g_try_malloc g_try_malloc0 "
    "g_try_malloc_n g_try_malloc0_n g_try_realloc g_try_realloc_n g_aligned_alloc g_aligned_alloc0 g_strdup "
    "g_strndup g_memdup g_memdup2 g_strdup_printf g_strdup_vprintf g_vasprintf g_slice_alloc g_slice_alloc0",
    /* Redis and Valkey */
    "zmalloc zcalloc zrealloc zstrdup zcalloc_num zmalloc_usable zcalloc_usable zrealloc_usable ztrymalloc "
    "ztrycalloc ztryrealloc ztrymalloc_usable ztrycalloc_usable ztryrealloc_usable valkey_malloc "
    "ztrymalloc_usable_internal ztrycalloc_usable_internal ztryrealloc_usable_internal valkey_calloc "
    "valkey_realloc",
    /* SQLite */
    "sqlite3Malloc sqlite3MallocZero sqlite3Realloc sqlite3MemMalloc sqlite3MemRealloc mallocWithAlarm "
    "sqlite3_malloc sqlite3_malloc64 sqlite3_realloc sqlite3_realloc64 sqlite3DbMallocRaw dbMallocRawFinish "
    "sqlite3DbMallocRawNN sqlite3DbMallocZero sqlite3DbRealloc sqlite3DbReallocOrFree dbReallocFinish "
    "sqlite3DbStrDup sqlite3DbStrNDup",
    /* Python, Perl, Ruby and Lua */
    "PyMem_Malloc PyMem_Calloc PyMem_Realloc PyMem_RawMalloc PyMem_RawCalloc PyMem_RawRealloc "
    "_PyMem_RawMalloc _PyMem_RawCalloc _PyMem_RawRealloc _PyMem_RawStrdup _PyMem_RawWcsdup _PyMem_Strdup "
    "PyObject_Malloc PyObject_Calloc PyObject_Realloc _PyObject_Malloc _PyObject_Calloc _PyObject_Realloc",
    "Perl_safesysmalloc Perl_safesyscalloc Perl_safesysrealloc ruby_xmalloc ruby_xmalloc2 ruby_xcalloc "
    "ruby_xrealloc ruby_xrealloc2 l_alloc luaM_malloc_ luaM_realloc_ luaM_saferealloc_ luaM_growaux_",
    /* OpenSSL, nginx, FFmpeg, SDL, libpng, libtiff and zlib */
    "CRYPTO_malloc CRYPTO_zalloc CRYPTO_realloc CRYPTO_clear_realloc CRYPTO_strdup CRYPTO_strndup "
    "CRYPTO_memdup ngx_alloc ngx_calloc ngx_memalign",
    "av_malloc av_mallocz av_calloc av_malloc_array av_realloc av_realloc_f av_realloc_array av_reallocp "
    "av_strdup av_strndup av_memdup SDL_malloc SDL_calloc SDL_realloc SDL_strdup",
    "png_malloc png_calloc png_malloc_warn png_malloc_base png_malloc_default png_malloc_array png_zalloc "
    "_TIFFmalloc _TIFFcalloc _TIFFrealloc zcalloc",
    /* PostgreSQL, with the memory contexts behind palloc */
    "palloc palloc0 palloc_extended palloc_aligned repalloc repalloc0 repalloc_huge repalloc_extended "
    "pstrdup "
    "pnstrdup psprintf pchomp pg_malloc pg_malloc0 pg_malloc_extended pg_malloc_internal pg_realloc "
    "pg_strdup "
    "guc_malloc guc_realloc guc_strdup",
    "MemoryContextAlloc MemoryContextAllocZero MemoryContextAllocZeroAligned MemoryContextAllocExtended "
    "MemoryContextAllocHuge MemoryContextAllocAligned MemoryContextStrdup AllocSetContextCreateInternal "
    "AllocSetAlloc AllocSetAllocLarge AllocSetAllocFromNewBlock AllocSetRealloc GenerationContextCreate "
    "GenerationAlloc GenerationAllocLarge GenerationAllocFromNewBlock GenerationRealloc SlabContextCreate "
    "SlabAlloc SlabAllocFromNewBlock BumpContextCreate BumpAlloc BumpAllocLarge BumpAllocFromNewBlock",
    /* MariaDB and MySQL */
    "my_malloc my_realloc my_strdup my_strndup my_memdup my_multi_malloc my_multi_malloc_large my_once_alloc "
    "my_once_strdup my_once_memdup my_raw_malloc my_internal_malloc sf_malloc sf_realloc init_alloc_root "
    "alloc_root multi_alloc_root strdup_root strmake_root memdup_root reset_root_defaults",
    /* The JVM */
    "os::malloc os::realloc os::strdup os::strdup_check_oom AllocateHeap ReallocateHeap",
    /* GNAT, and Fortran's C descriptors */
    "__gnat_malloc __gnat_realloc CFI_allocate",
    /* Go's way into C */
    "runtime.cgocall runtime.asmcgocall",
    /* Rust and the C++ runtime */
    "__rust_alloc __rust_alloc_zeroed __rust_realloc __rdl_alloc __rdl_alloc_zeroed __rdl_realloc __rg_alloc "
    "__rg_alloc_zeroed __rg_realloc __cxa_allocate_exception",
};

static const char *const cxx_libraries[] = {"std::", "__gnu_cxx::", NULL};

/* The runtimes of Fortran and Ada, by name and by symbol. */
static const char *const runtime_names[] = {
    "_gfortran", "ada.", "system.memory.", "system.pool_", "system.secondary_stack.", "system.storage_pools.",
    NULL};
static const char *const runtime_symbols[] = {"_gfortran", "ada__", "system__", NULL};

static const char *const rust_libraries[] = {"alloc", "core", "std", "hashbrown", "__rustc", NULL};

static const char *const trampolines[] = {
    /* libstdc++, then libc++ */
    "_M_invoke", "_M_run", "__invoke", "std::invoke", "std::for_each", "__visit_invoke", "std::call_once",
    "_Task_setter", "__thread_proxy", "__func::operator()", "__call_impl", "std::__1::for_each",
    /* Rust */
    "::call_once", "::call_mut", "::Fn::call", "__rust_begin_short_backtrace",
    "std::rt::", "std::panicking::", NULL};

/* The symbol of every trampoline holds one of these. */
static const char *const trampoline_hints[] = {
    "invoke", "_M_run", "for_each", "call_", "_Task_setter", "_proxy", "6__func",
    /* Rust */
    "4call", "short_backtrace", "std2rt", "_2rt", "..rt..", "panicking", NULL};

enum { KEY_BYTES = 4, FILTER_BITS = 13 };

/* Tells at once that a text starts with none of a set of words, each of which has at least KEY_BYTES. */
struct filter {
    bool taken[1 << FILTER_BITS];
};

struct mp_wrappers {
    GHashTable *names;
    GStringChunk *name_text;
    struct filter name_filter, hint_filter;
    GPtrArray *globs;
    GPtrArray *glob_hints;
};

static size_t filter_slot(const char *text)
{
    uint32_t key;
    memcpy(&key, text, KEY_BYTES);
    return key * UINT32_C(2654435761) >> (32 - FILTER_BITS);
}

struct mp_wrappers *mp_wrappers_new(const char *globs)
{
    struct mp_wrappers *wrappers = g_new0(struct mp_wrappers, 1);
    wrappers->names = g_hash_table_new(g_str_hash, g_str_equal);
    wrappers->name_text = g_string_chunk_new(4096);
    for (size_t i = 0; i < G_N_ELEMENTS(known_wrappers); i++) {
        char *names = g_string_chunk_insert(wrappers->name_text, known_wrappers[i]);
        while (names) {
            wrappers->name_filter.taken[filter_slot(names)] = true;
            g_hash_table_add(wrappers->names, strsep(&names, " "));
        }
    }
    for (const char *const *hint = trampoline_hints; *hint; hint++)
        wrappers->hint_filter.taken[filter_slot(*hint)] = true;
    wrappers->globs = g_ptr_array_new_with_free_func((GDestroyNotify)g_pattern_spec_free);
    wrappers->glob_hints = g_ptr_array_new_with_free_func(g_free);
    g_auto(GStrv) items = mp_globs_split(globs ? globs : "");
    for (char **item = items; *item; item++) {
        g_ptr_array_add(wrappers->globs, mp_glob_new(*item));
        g_ptr_array_add(wrappers->glob_hints, mp_symbol_hint(*item));
    }
    g_ptr_array_add(wrappers->glob_hints, NULL);
    return wrappers;
}

void mp_wrappers_free(struct mp_wrappers *wrappers)
{
    if (!wrappers)
        return;
    g_hash_table_unref(wrappers->names);
    g_string_chunk_free(wrappers->name_text);
    g_ptr_array_unref(wrappers->globs);
    g_ptr_array_unref(wrappers->glob_hints);
    g_free(wrappers);
}

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    for (; *prefixes; prefixes++) {
        if (*text == **prefixes && g_str_has_prefix(text, *prefixes))
            return true;
    }
    return false;
}

static bool contains_any(const char *text, const char *const *parts)
{
    for (; *parts; parts++) {
        if (strstr(text, *parts))
            return true;
    }
    return false;
}

static bool is_library_crate(const char *name, size_t length)
{
    for (const char *const *crate = rust_libraries; *crate; crate++) {
        if (*name == **crate && strncmp(*crate, name, length) == 0 && !(*crate)[length])
            return true;
    }
    return false;
}

/* In <Type as Trait>::f the type tells whose code it is, unless it is generic or built in. */
static bool is_rust_library(const char *name)
{
    while (name[0] == '<') {
        const char *type = name + strspn(name, "<&*[(");
        if (g_str_has_prefix(type, "mut ") || g_str_has_prefix(type, "dyn "))
            type += strlen("mut ");
        size_t length = strcspn(type, ": <>");
        if (type[length] == ':')
            return is_library_crate(type, length);
        const char *trait = strstr(type, " as ");
        if (!trait)
            return true;
        name = trait + strlen(" as ");
    }
    const char *colon = strchr(name, ':');
    return colon && is_library_crate(name, (size_t)(colon - name));
}

static bool may_be_known_name(const struct mp_wrappers *wrappers, const char *name)
{
    return name[0] && name[1] && name[2] && wrappers->name_filter.taken[filter_slot(name)];
}

static bool is_known_name(const struct mp_wrappers *wrappers, const char *name, size_t length)
{
    char copy[32];
    if (length >= sizeof copy || !may_be_known_name(wrappers, name))
        return false;
    memcpy(copy, name, length);
    copy[length] = '\0';
    return g_hash_table_contains(wrappers->names, copy);
}

/* A class's own operator new is as much a wrapper as the global one. */
static bool is_operator_new(const char *name, size_t length)
{
    g_autofree char *head = g_strndup(name, length);
    return g_str_has_suffix(head, "operator new") || g_str_has_suffix(head, "operator new[]");
}

/* cgo makes main._Cfunc_NAME, and _cgo_HASH_Cfunc_NAME in C, for each function that Go calls. */
static bool is_cgo_stub(const char *name)
{
    const char *mark = strstr(name, "func_");
    if (!mark)
        return g_str_has_suffix(name, "._cgo_cmalloc");
    return (g_str_has_prefix(name, "_cgo_") || strchr(name, '.')) &&
           (strstr(name, "_Cfunc_") || strstr(name, "_C2func_"));
}

static bool is_built_in(const struct mp_wrappers *wrappers, const char *function)
{
    /* The parameter list tells Rust's core:: and alloc:: from C++ namespaces of those names. */
    const char *parameters = mp_name_parameters(function);
    if (!parameters)
        return g_hash_table_contains(wrappers->names, function) || is_rust_library(function) ||
               starts_with_any(function, runtime_names) || is_cgo_stub(function);
    return starts_with_any(function, cxx_libraries) || is_operator_new(function, parameters - function) ||
           is_known_name(wrappers, function, parameters - function);
}

static bool is_users(const struct mp_wrappers *wrappers, const char *function)
{
    if (wrappers->globs->len == 0)
        return false;
    struct mp_spellings spellings = mp_spellings_of(function);
    bool found = false;
    for (guint i = 0; i < wrappers->globs->len && !found; i++)
        found = mp_glob_matches_function(wrappers->globs->pdata[i], &spellings);
    mp_spellings_clear(&spellings);
    return found;
}

bool mp_wrappers_match_frame(const struct mp_wrappers *wrappers, const struct mp_source_frame *frame)
{
    if (!frame->function)
        return frame->is_runtime_helper;
    /* Only its symbol tells a Fortran module called core or alloc from Rust's library. */
    bool only_like_rust = frame->symbol && !mp_name_is_rust_symbol(frame->symbol) &&
                          !mp_name_parameters(frame->function) && is_rust_library(frame->function);
    return (!only_like_rust && is_built_in(wrappers, frame->function)) || is_users(wrappers, frame->function);
}

bool mp_wrappers_covers_callees(const struct mp_wrappers *wrappers, const struct mp_source_frame *frame)
{
    if (!frame->function)
        return false;
    const char *parameters = mp_name_parameters(frame->function);
    size_t length = parameters ? (size_t)(parameters - frame->function) : strlen(frame->function);
    return is_known_name(wrappers, frame->function, length) || is_users(wrappers, frame->function);
}

static bool is_trampoline(const char *function)
{
    g_autofree char *plain = mp_name_plain(function);
    return contains_any(plain, trampolines);
}

enum wrapper_guess { NO, YES, DEMANGLE };

static enum wrapper_guess judge_library_symbol(const struct mp_wrappers *wrappers, const char *symbol)
{
    for (size_t i = 0, length = strlen(symbol); i + KEY_BYTES <= length; i++) {
        if (wrappers->hint_filter.taken[filter_slot(symbol + i)] &&
            starts_with_any(symbol + i, trampoline_hints))
            return DEMANGLE;
    }
    return YES;
}

/* The global operator new is _Znw, and that of a class has nwEm. For arrays it is na. */
static enum wrapper_guess judge_operator_new(const char *symbol)
{
    for (const char *at = strchr(symbol + 2, 'm'); at; at = strchr(at + 1, 'm')) {
        if (at[-1] == 'E' && (at[-2] == 'w' || at[-2] == 'a') && at[-3] == 'n')
            return DEMANGLE;
    }
    return symbol[2] == 'n' ? DEMANGLE : NO;
}

/* The answer of is_built_in && !is_trampoline, where the symbol's look is enough. */
static enum wrapper_guess judge_symbol(const struct mp_wrappers *wrappers, const char *symbol)
{
    struct mp_symbol_start start = mp_symbol_start(symbol);
    switch (start.kind) {
    case MP_START_UNMANGLED:
        if (starts_with_any(symbol, runtime_symbols) || strstr(symbol, "func_") || strstr(symbol, "._cgo_"))
            return DEMANGLE;
        return may_be_known_name(wrappers, symbol) &&
                       is_known_name(wrappers, symbol, mp_name_symbol_length(symbol))
                   ? YES
                   : NO;
    case MP_START_CXX_LIBRARY:
        return judge_library_symbol(wrappers, symbol);
    case MP_START_CXX_GLOBAL:
        return is_known_name(wrappers, start.name, start.length) ? DEMANGLE : NO;
    case MP_START_SCOPE:
        if (is_library_crate(start.name, start.length) && mp_name_is_rust_symbol(symbol))
            return judge_library_symbol(wrappers, symbol);
        if (start.length == strlen("os") && g_str_has_prefix(start.name, "os")) /* the JVM's */
            return DEMANGLE;
        return judge_operator_new(symbol);
    case MP_START_CXX_OTHER:
        return judge_operator_new(symbol);
    case MP_START_RUST_CRATE:
        return is_library_crate(start.name, start.length) ? judge_library_symbol(wrappers, symbol) : NO;
    default:
        return DEMANGLE;
    }
}

bool mp_wrappers_match_symbol(const struct mp_wrappers *wrappers, const char *symbol)
{
    enum wrapper_guess answer = judge_symbol(wrappers, symbol);
    if (answer == YES)
        return true;
    if (answer == NO && !contains_any(symbol, (const char *const *)wrappers->glob_hints->pdata))
        return false;
    g_autofree char *function = mp_name_from_symbol(symbol);
    return is_users(wrappers, function) || (is_built_in(wrappers, function) && !is_trampoline(function));
}
