/* A library whose thread-local storage the loader allocates. */
static __thread void *volatile remembered[1024];

void remember(void *block)
{
    remembered[500] = block;
}
