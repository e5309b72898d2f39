/* Every macro of TracyOpenCL.hpp, on a made-up driver that counts the references to its events. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <tracy/TracyOpenCL.hpp>

#include "common.h"

struct _cl_event {
    cl_int status;
    cl_ulong duration_ns;
    int references;
};

cl_int clRetainEvent(cl_event event)
{
    event->references++;
    return CL_SUCCESS;
}

cl_int clReleaseEvent(cl_event event)
{
    event->references--;
    return CL_SUCCESS;
}

cl_int clGetEventInfo(cl_event event, cl_event_info, size_t size, void *value, size_t *)
{
    memcpy(value, &event->status, size);
    return CL_SUCCESS;
}

cl_int clGetEventProfilingInfo(cl_event event, cl_profiling_info moment, size_t, void *value, size_t *)
{
    CHECK(event->status == CL_COMPLETE);
    *static_cast<cl_ulong *>(value) = 1000 + (moment == CL_PROFILING_COMMAND_END) * event->duration_ns;
    return CL_SUCCESS;
}

static _cl_event done{CL_COMPLETE, 10, 0}, late{CL_RUNNING, 20, 0}, failed{-1, 0, 0}, stuck{CL_QUEUED, 0, 0};

static void record([[maybe_unused]] TracyCLCtx context)
{
    TracyCLZone(context, "plain");
    TracyCLZoneSetEvent(&done);
    {
        TracyCLZoneC(context, "C", 1);
        TracyCLZoneSetEvent(&done);
        TracyCLZoneSetEvent(&late);
    }
    {
        TracyCLZoneS(context, "failed", 5);
        TracyCLZoneSetEvent(&failed);
    }
    {
        TracyCLZoneCS(context, "stuck", 2, 5);
        TracyCLZoneSetEvent(&stuck);
    }
    TracyCLNamedZone(context, a, "inactive", false);
    TracyCLNamedZoneC(context, b, "inactive", 3, false);
    TracyCLNamedZoneS(context, c, "inactive", 5, false);
    TracyCLNamedZoneCS(context, d, "named CS", 4, 5, true);
    TracyCLZoneTransientS(context, e, "inactive", 5, false);
    TracyCLZoneTransient(context, f, "without an event", true);
    TracyCLNamedZoneSetEvent(a, &done);
    TracyCLNamedZoneSetEvent(d, &done);
}

int main()
{
    TracyCLCtx context = TracyCLContext(nullptr, nullptr);
    TracyCLContextName(context, "queue, not this", 5);
    record(context);
    TracyCLCollect(context);
    CHECK(done.references == 0 && failed.references == 0);
    late.status = CL_COMPLETE;
    TracyCLDestroy(context);
    return late.references || stuck.references;
}
