/* Which processor the calling thread runs on. */
#ifndef MP_SYSTEM_PROCESSORS_H
#define MP_SYSTEM_PROCESSORS_H

/* Moves it to another, if it is on that one and may use others. The kernel is free to move it again. */
void mp_leave_processor(int processor);

#endif
