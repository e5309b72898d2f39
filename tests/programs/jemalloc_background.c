/* Starts and stops jemalloc's threads for a while. It creates them with its own locks held. */
#include <jemalloc/jemalloc.h>
#include <stdbool.h>

#include "common.h"

int main(void)
{
    for (int i = 0; i < 600; i++) {
        bool is_on = i % 2 == 0;
        CHECK(mallctl("background_thread", NULL, NULL, &is_on, sizeof is_on) == 0);
        usleep(1000);
    }
    return 0;
}
