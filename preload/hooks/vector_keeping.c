#include "preload/hooks/vector_keeping.h"

#include "wire/arch_context.h"
#include "wire/arch_wrap.h"

#define HIDDEN_FUNCTION(name, code) ".hidden " name "\n" MP_BEGIN_FUNCTION(name) code MP_END_FUNCTION(name)
#define TWIN(name) HIDDEN_FUNCTION(#name "_keeping_vectors", MP_JUMP_KEEPING_VECTORS(#name))

__asm__(".pushsection .text\n" HIDDEN_FUNCTION("mp_keep_vectors", MP_KEEP_VECTORS_CODE) ".popsection");
__asm__(".pushsection .text\n" MP_CALLS_KEEPING_VECTORS(TWIN) ".popsection");

__attribute__((used)) MP_HIDDEN uint8_t mp_wrap_wide;

void mp_vector_keeping_prepare(void)
{
    mp_wrap_wide = mp_wrap_wide_mode();
}

void mp_call(void (*function)(void))
{
    function();
}
