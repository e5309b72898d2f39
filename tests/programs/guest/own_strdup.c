/* An allocator whose strdup and strndup do not call its malloc, like mimalloc 3. */
#include <stdlib.h>
#include <string.h>

void *__libc_malloc(size_t size);

void *malloc(size_t size)
{
    return __libc_malloc(size);
}

static char *copy(const char *text, size_t length)
{
    char *block = __libc_malloc(length + 1);
    if (block)
        *(char *)mempcpy(block, text, length) = '\0';
    return block;
}

char *strdup(const char *text)
{
    return copy(text, strlen(text));
}

char *strndup(const char *text, size_t limit)
{
    return copy(text, strnlen(text, limit));
}
