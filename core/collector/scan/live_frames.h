/*
 * Which registers and stack frames of a thread hold anything. Old pointers linger in scratch registers, in
 * the unwritten slots of the C library's frames under a call that waits, and in the frame that the kernel
 * builds for a signal handler. Unwinding tells where those are. It is done on x86-64; elsewhere they count.
 */
#ifndef MP_SCAN_LIVE_FRAMES_H
#define MP_SCAN_LIVE_FRAMES_H

#include "core/collector/scan/thread_roots.h"
#include "core/collector/scan/threads.h"

struct mp_frame_reader *mp_frame_reader_new(const struct mp_scan_job *job, struct mp_thread_roots *roots);
void mp_frame_reader_free(struct mp_frame_reader *reader);

/* Each of these adds to the roots' words, dead spans and stack pointers, the innermost first. It returns the
 * innermost frame that counts, or zeros. */
struct mp_frame_registers mp_live_frames_of_exit(struct mp_frame_reader *reader);
struct mp_frame_registers mp_live_frames_of_thread(struct mp_frame_reader *reader,
                                                   const struct mp_stopped_thread *thread);

#endif
