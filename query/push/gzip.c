#include "query/push/gzip.h"

#include <libdeflate.h>

enum { LEVEL = 3, MOST_DEFLATE_RATIO = 1032 };

GString *mp_gzip(const char *text, size_t length)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(LEVEL);
    GString *packed =
        g_string_set_size(g_string_new(NULL), libdeflate_gzip_compress_bound(compressor, length));
    g_string_truncate(packed, libdeflate_gzip_compress(compressor, text, length, packed->str, packed->len));
    libdeflate_free_compressor(compressor);
    return packed;
}

GString *mp_gunzip(const char *packed, size_t length)
{
    uint32_t trailer;
    if (length < sizeof trailer)
        return NULL;
    memcpy(&trailer, packed + length - sizeof trailer, sizeof trailer);
    size_t text_bytes = GUINT32_FROM_LE(trailer);
    if (text_bytes / MOST_DEFLATE_RATIO > length)
        return NULL;
    g_autoptr(GString) text = g_string_set_size(g_string_new(NULL), text_bytes);
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    enum libdeflate_result result =
        libdeflate_gzip_decompress(decompressor, packed, length, text->str, text->len, NULL);
    libdeflate_free_decompressor(decompressor);
    return result == LIBDEFLATE_SUCCESS ? g_steal_pointer(&text) : NULL;
}
