/* A program of several scenarios, of which its argument picks one. */
#ifndef TESTS_PROGRAMS_HEADER_SCENARIO_H
#define TESTS_PROGRAMS_HEADER_SCENARIO_H

#include <memprof.h>

#include "common.h"

struct scenario {
    const char *name;
    void (*run)(void);
};

#define SCENARIOS(...) \
    int main(int argc, char **argv) \
    { \
        const struct scenario scenarios[] = {__VA_ARGS__}; \
        for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++) { \
            if (argc == 2 && strcmp(argv[1], scenarios[i].name) == 0) { \
                scenarios[i].run(); \
                return 0; \
            } \
        } \
        return 2; \
    }

#endif
