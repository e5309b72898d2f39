/* Zones and pool scopes in C++: static constructors, templates, lambdas and exceptions. */
#include <memprof.h>
#include <string>

#include "common.h"

static struct Early {
    Early()
    {
        MEMPROF_ZONE("before main");
    }
} early;

template <class Number> inline Number twice(Number number)
{
    MEMPROF_ZONE("template");
    return [&] {
        MEMPROF_ZONE("lambda"); // NOLINT(bugprone-lambda-function-name)
        return number + number;
    }();
}

SITE void throws()
{
    MEMPROF_ZONE("throws");
    MEMPROF_POOL("abandoned");
    throw 1;
}

int main()
{
    CHECK(twice(1) == twice(1.0));
    try {
        throws();
    } catch (int) {
        MEMPROF_ZONE((std::string("caught in a ") + "temporary").c_str());
        keep(malloc(777));
    }
    return 0;
}
