/* Each line of the input is a frame, and each letter from a to z in it a block from that letter's site. */
#include <memprof.h>

#include "common.h"

/* clang-format off */
#define LETTERS(X) \
    X(a) X(b) X(c) X(d) X(e) X(f) X(g) X(h) X(i) X(j) X(k) X(l) X(m) \
    X(n) X(o) X(p) X(q) X(r) X(s) X(t) X(u) X(v) X(w) X(x) X(y) X(z)
/* clang-format on */
#define DEFINE(letter) \
    SITE void site_##letter(void) \
    { \
        free(keep(malloc(#letter[0]))); \
    }
#define LIST(letter) site_##letter,

LETTERS(DEFINE)

int main(void)
{
    static void (*const sites[])(void) = {LETTERS(LIST)};
    for (int letter; (letter = getchar()) != EOF;) {
        if (letter == '\n')
            MEMPROF_FRAME();
        else
            sites[letter - 'a']();
    }
}
