/* A library that goes around swapcontext, and so keeps only the registers that any function does. */
#include <dlfcn.h>
#include <ucontext.h>

int swapcontext(ucontext_t *restrict saved, const ucontext_t *restrict next)
{
    int (*real)(ucontext_t *, const ucontext_t *) = dlsym(RTLD_NEXT, "swapcontext");
    int result = real(saved, next);
    return dlsym(RTLD_NEXT, "setcontext") ? result : -1;
}
