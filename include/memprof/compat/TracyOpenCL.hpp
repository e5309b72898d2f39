/* Tracy's OpenCL macros. A zone has the times of the event that it is given, whose queue must profile. */
#ifndef MEMPROF_TRACY_OPENCL_HPP
#define MEMPROF_TRACY_OPENCL_HPP

#include "Tracy.hpp"

#ifndef TRACY_ENABLE
namespace tracy
{
class OpenCLCtxScope
{
};
} // namespace tracy

using TracyCLCtx = void *;
#else
#include <CL/cl.h>

#include "../gpu_slots.h"

namespace tracy
{
/* It exists without the shim too, since programs check that they have one. */
class OpenCLCtx
{
  public:
    OpenCLCtx(cl_context, cl_device_id)
        : zones_(static_cast<Zones *>(memprof_slots_create_(sizeof(Zones), "OpenCL", 1, 64)))
    {
    }
    OpenCLCtx(const OpenCLCtx &) = delete;
    OpenCLCtx &operator=(const OpenCLCtx &) = delete;

    ~OpenCLCtx()
    {
        if (!zones_)
            return;
        Collect();
        for (uint32_t slot = 1; slot <= zones_->slots.highest; slot++)
            SetEvent(slot, nullptr);
        memprof_slots_destroy_(&zones_->slots);
    }
    void Name(const char *name, size_t length) const
    {
        memprof_tracy_gpu_name_(zones_ ? zones_->slots.gpu : 0, name, length);
    }
    void Collect()
    {
        if (!zones_)
            return;
        memprof_slots_ *const slots = &zones_->slots;
        pthread_mutex_lock(&slots->lock);
        for (uint32_t slot = 1; slot <= slots->highest; slot++) {
            if (slots->states[slot] == MEMPROF_SLOT_ENDED_ && Report(slot)) {
                SetEvent(slot, nullptr);
                memprof_slots_release_(slots, slot);
            }
        }
        pthread_mutex_unlock(&slots->lock);
    }

  private:
    friend class OpenCLCtxScope;

    struct Command {
        cl_event event;
        int64_t begun_ns, enqueued_ns; /* it was enqueued between the two */
    };
    struct Zones {
        memprof_slots_ slots;
        Command commands[MEMPROF_SLOT_COUNT_];
    };

    uint32_t Begin(const char *name, uint32_t color)
    {
        const uint32_t slot = zones_ ? memprof_slots_begin_(&zones_->slots, nullptr, name, color) : 0;
        if (slot)
            zones_->commands[slot].begun_ns = memprof_tracy_time_();
        return slot;
    }
    void SetEvent(uint32_t slot, cl_event event)
    {
        Command &command = zones_->commands[slot];
        if (command.event)
            clReleaseEvent(command.event);
        command.enqueued_ns = event ? memprof_tracy_time_() : 0;
        command.event = event && clRetainEvent(event) == CL_SUCCESS ? event : nullptr;
    }
    static bool Read(cl_event event, cl_profiling_info moment, cl_ulong *ticks)
    {
        return clGetEventProfilingInfo(event, moment, sizeof *ticks, ticks, nullptr) == CL_SUCCESS;
    }

    /* An event tells when it was enqueued by the device's clock. That calibrates, if enqueuing was quick. */
    void Calibrate(const Command &command)
    {
        const uint64_t time_ns = static_cast<uint64_t>(command.enqueued_ns);
        cl_ulong ticks = 0;
        if (command.enqueued_ns - command.begun_ns > 200000 ||
            memprof_tracy_time_() - command.enqueued_ns > 5000000000 ||
            time_ns < zones_->slots.calibrated_ns + MEMPROF_CALIBRATION_NS_ ||
            !Read(command.event, CL_PROFILING_COMMAND_QUEUED, &ticks))
            return;
        zones_->slots.calibrated_ns = time_ns;
        memprof_gpu_calibrate(zones_->slots.gpu, ticks, time_ns);
    }

    /* False while the command has not run. A zone without an event, or whose command failed, is lost. */
    bool Report(uint32_t slot)
    {
        const Command &command = zones_->commands[slot];
        cl_int status = -1;
        if (command.event)
            clGetEventInfo(command.event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
        if (status > CL_COMPLETE)
            return false;
        cl_ulong start = 0, end = 0;
        if (status == CL_COMPLETE && Read(command.event, CL_PROFILING_COMMAND_START, &start) &&
            Read(command.event, CL_PROFILING_COMMAND_END, &end)) {
            Calibrate(command);
            memprof_gpu_times(zones_->slots.zones[slot], start, end);
        } else {
            memprof_gpu_drop(zones_->slots.zones[slot]);
        }
        return true;
    }

    Zones *const zones_;
};

class OpenCLCtxScope
{
  public:
    /* clang-format off */
    OpenCLCtxScope(OpenCLCtx *context, const char *name, uint32_t color, bool active)
        : context_(context), slot_(memprof_present() && active && context ? context->Begin(name, color) : 0) {}
    OpenCLCtxScope(OpenCLCtx *context, const SourceLocationData *at, bool active)
        : OpenCLCtxScope(context, memprof_tracy_name_or_(at->name, at->function), at->color, active) {}
    OpenCLCtxScope(OpenCLCtx *context, const SourceLocationData *at, int32_t, bool active)
        : OpenCLCtxScope(context, at, active) {}
    /* clang-format on */
    OpenCLCtxScope(const OpenCLCtxScope &) = delete;
    OpenCLCtxScope &operator=(const OpenCLCtxScope &) = delete;

    ~OpenCLCtxScope()
    {
        if (slot_)
            memprof_slots_end_(&context_->zones_->slots, slot_);
    }
    void SetEvent(cl_event event)
    {
        if (slot_)
            context_->SetEvent(slot_, event);
    }

  private:
    OpenCLCtx *context_;
    uint32_t slot_;
};

static inline OpenCLCtx *CreateCLContext(cl_context context, cl_device_id device)
{
    void *const room = tracy_malloc(sizeof(OpenCLCtx));
    return room ? new (room) OpenCLCtx(context, device) : nullptr;
}

static inline void DestroyCLContext(OpenCLCtx *context)
{
    if (context)
        context->~OpenCLCtx();
    tracy_free(context);
}
} // namespace tracy

using TracyCLCtx = tracy::OpenCLCtx *;
#endif

#define TracyCLContext(context, device) \
    MEMPROF_TRACY_ASK_(nullptr, tracy::CreateCLContext(context, device)) MEMPROF_TRACY_DECLARE_(;)
#define TracyCLDestroy(context) MEMPROF_TRACY_DO_(tracy::DestroyCLContext(context));
#define TracyCLContextName(context, name, length) MEMPROF_TRACY_DO_((context)->Name(name, length));
#define TracyCLCollect(context) MEMPROF_TRACY_DO_((context)->Collect())

#define TracyCLNamedZoneC(context, variable, name, color, active) \
    MEMPROF_TRACY_DECLARE_(tracy::OpenCLCtxScope variable( \
                               context, memprof_tracy_name_or_(name, TracyFunction), color, active);)
#define TracyCLNamedZone(context, variable, name, active) \
    TracyCLNamedZoneC(context, variable, name, 0, active)
#define TracyCLZoneC(context, name, color) \
    MEMPROF_TRACY_SHADOWING_(TracyCLNamedZoneC(context, __tracy_gpu_zone, name, color, true))
#define TracyCLZone(context, name) TracyCLZoneC(context, name, 0)
#define TracyCLNamedZoneCS(context, variable, name, color, depth, active) \
    TracyCLNamedZoneC(context, variable, name, color, active)
#define TracyCLNamedZoneS(context, variable, name, depth, active) \
    TracyCLNamedZone(context, variable, name, active)
#define TracyCLZoneCS(context, name, color, depth) TracyCLZoneC(context, name, color)
#define TracyCLZoneS(context, name, depth) TracyCLZone(context, name)
#define TracyCLZoneTransient TracyCLNamedZone
#define TracyCLZoneTransientS TracyCLNamedZoneS
#define TracyCLNamedZoneSetEvent(variable, event) MEMPROF_TRACY_DO_((variable).SetEvent(event))
#define TracyCLZoneSetEvent(event) TracyCLNamedZoneSetEvent(__tracy_gpu_zone, event)

#endif
